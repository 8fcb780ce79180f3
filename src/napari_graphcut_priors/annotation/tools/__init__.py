"""The gestures that change a document."""
