"""Compiling kernels ahead of the first stroke."""
