"""Layers that are learnt from finished images, and found in others without strokes."""
