"""Arrays computed from an image, for priors to use."""
