"""A folder of images that share their layers, from one finished image to a table."""
