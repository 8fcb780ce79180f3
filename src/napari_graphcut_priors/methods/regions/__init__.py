"""`segment_regions`: classes by their appearance."""
