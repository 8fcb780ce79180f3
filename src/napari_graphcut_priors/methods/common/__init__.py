"""What the segmenters share: their inputs, settings and results."""
