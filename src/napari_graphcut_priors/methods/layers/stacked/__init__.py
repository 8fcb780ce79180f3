"""Layers that follow each other along an axis, as ordered surfaces."""
