"""The images behind File > Open Sample."""
