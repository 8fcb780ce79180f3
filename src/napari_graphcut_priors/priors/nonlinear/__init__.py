"""Terms on an object as a whole, lowered by a trust region."""
