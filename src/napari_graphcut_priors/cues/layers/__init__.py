"""Cues for ordered layers."""
