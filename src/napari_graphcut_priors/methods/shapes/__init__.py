"""`segment_shapes`: objects that match templates."""
