"""Unary, pairwise and clique terms on one object."""
