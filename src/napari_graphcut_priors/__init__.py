"""Interactive segmentation by graph cuts that know something about the tissue.

`__init__.pyi` lists the public names. Each is imported on first use, and none loads Qt or napari.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
