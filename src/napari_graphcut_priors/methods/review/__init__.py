"""The likely errors of a segmentation, one question at a time."""
