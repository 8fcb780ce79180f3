"""Superpixels, their region adjacency graph, and agglomeration."""
