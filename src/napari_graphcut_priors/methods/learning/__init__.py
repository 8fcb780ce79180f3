"""`learn`: a model of the objects in one tissue, from finished examples."""
