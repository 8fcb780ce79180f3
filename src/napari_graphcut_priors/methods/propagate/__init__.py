"""`propagate`: objects followed through a stack."""
