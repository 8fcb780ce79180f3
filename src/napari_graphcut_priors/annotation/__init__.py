"""The annotation being edited: its labels, strokes, objects and history. No Qt here."""
