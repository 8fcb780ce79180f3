"""Qt controls that the panels share."""
