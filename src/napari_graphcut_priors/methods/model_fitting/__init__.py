"""`fit_models`: geometric models among points."""
