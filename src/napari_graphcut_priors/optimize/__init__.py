"""Problems with more than two labels, or with harder terms, reduced to binary cuts."""
