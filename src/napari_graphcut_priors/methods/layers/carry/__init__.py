"""Layers carried from one slice of a stack to the next."""
