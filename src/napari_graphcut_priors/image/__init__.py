"""The lazy image source, its geometry, filters, grids and windows."""
