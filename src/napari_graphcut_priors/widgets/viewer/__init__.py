"""The link between a document and napari's layers."""
