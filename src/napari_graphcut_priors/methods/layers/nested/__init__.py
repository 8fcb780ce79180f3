"""Layers of any shape: rings, shells and trees of regions."""
