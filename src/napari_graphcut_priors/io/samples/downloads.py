"""Public images, downloaded on first use and checked against their hashes."""

from importlib.resources import as_file, files
from typing import NamedTuple

import imageio.v3 as iio
import numpy as np
import pooch

REGISTRY = files(__package__) / "registry.txt"


class Sample(NamedTuple):
    image: np.ndarray
    name: str
    credit: str
    spacing: tuple[float, ...]
    unit: str


def _fetch(prefix: str) -> np.ndarray:
    store = pooch.create(pooch.os_cache("napari-graphcut-priors"), base_url="")
    with as_file(REGISTRY) as path:
        store.load_registry(path)
    names = sorted(name for name in store.registry if name.startswith(prefix))
    return np.squeeze([iio.imread(store.fetch(name)) for name in names])


def nerve_cord() -> Sample:
    credit = (
        "Gerhard, Funke, Martel, Cardona and Fetter (2013), Segmented anisotropic ssTEM dataset "
        "of neural tissue. CC BY-NC-SA 3.0."
    )
    return Sample(_fetch("vnc/raw/"), "Fly nerve cord", credit, (47.0, 4.6, 4.6), "nm")


def nerve_cord_classes() -> np.ndarray:
    """Its makers' labels of membranes, glia, mitochondria, synapses and cytoplasm."""
    return _fetch("vnc/labels/")


def spinal_cord() -> Sample:
    credit = "Zaimi, Cohen-Adad et al., AxonDeepSeg SEM data set. MIT licence."
    return Sample(_fetch("axons/"), "Rat spinal cord", credit, (0.1, 0.1), "um")
