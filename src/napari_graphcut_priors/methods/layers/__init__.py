"""`segment_layers` and `carry_layers`: ordered layers."""
