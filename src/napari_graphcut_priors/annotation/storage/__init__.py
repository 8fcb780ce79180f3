"""Saving, loading and exporting a document."""
