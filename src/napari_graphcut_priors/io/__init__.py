"""Images and labels in files, and sample data."""
