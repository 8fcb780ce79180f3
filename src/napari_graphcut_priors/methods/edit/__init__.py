"""`edit`: corrections to any labels."""
