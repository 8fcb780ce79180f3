"""Many images at once: a row per image and layer, and figures for a paper."""
