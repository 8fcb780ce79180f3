"""`segment_em`: an object from a click."""
