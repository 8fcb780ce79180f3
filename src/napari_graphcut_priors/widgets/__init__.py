"""The napari panels. Nothing else imports napari, Qt or magicgui."""
