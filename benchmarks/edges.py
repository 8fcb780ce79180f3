"""`boundary="edge"` on objects that have no membrane: a click, and a stroke that grows or trims.

python benchmarks/edges.py
"""

import numpy as np
import robot
from data import folder, read
from scipy import ndimage as ndi

import napari_graphcut_priors as gc


def pairs(name):
    for path in sorted((folder() / name).glob("*_image.*")):
        (labels,) = path.parent.glob(path.stem.replace("_image", "_labels") + ".*")
        yield read(f"{name}/{path.name}"), read(f"{name}/{labels.name}").astype(int)


def nuclei():
    image, labels = read("nuclei-dsb/image.tif"), read("nuclei-dsb/labels.tif")
    return [(image, labels, k) for k in np.flatnonzero(np.bincount(labels.ravel()) > 150)[1:]]


def blood_cell_nuclei():
    return [(image, 2 * (labels == 2), 2) for image, labels in pairs("wbc-nested")]


def blood_pools():
    widest = [(i, t == 3, (t == 3).sum(axis=(1, 2)).argmax()) for i, t in pairs("cardiac-acdc")]
    return [(image[z], 1 * pool[z], 1) for image, pool, z in widest]


def scores(image, labels, label):
    """Half of the object is missing, or that half has leaked by 8 pixels."""
    truth, colour = labels == label, {"channel_axis": -1 if image.ndim == 3 else None}
    half = truth & (np.arange(truth.shape[1]) > ndi.center_of_mass(truth)[1])
    leak = ndi.binary_dilation(half, iterations=8) & (labels == 0)
    leaky = np.where(leak, label, labels)
    click = robot.click(truth, np.random.default_rng(0)) * label
    results = (
        gc.segment_em(image, click, boundary="edge", **colour).labels,
        labels * ~half,
        gc.edit(image, labels * ~half, robot.stroke(half) * label, **colour).labels,
        leaky,
        gc.edit(image, leaky, 0 * leaky, background=robot.stroke(leak), **colour).labels,
    )
    return [((r == label) & truth).sum() / ((r == label) | truth).sum() for r in results]


if __name__ == "__main__":
    print("objects, count: click, half, grown, leaky, trimmed")
    for source in (nuclei, blood_cell_nuclei, blood_pools):
        rows = [scores(*case) for case in source()]
        print(source.__name__, len(rows), np.mean(rows, axis=0).round(2))
