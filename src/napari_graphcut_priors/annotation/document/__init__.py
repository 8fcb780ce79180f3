"""The labels, strokes and objects being edited, and their history."""
