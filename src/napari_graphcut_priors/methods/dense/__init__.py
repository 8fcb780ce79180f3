"""Every object of an image, with no marks needed."""
