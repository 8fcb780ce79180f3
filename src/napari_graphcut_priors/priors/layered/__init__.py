"""Terms between the nested sets of an ordered labelling."""
