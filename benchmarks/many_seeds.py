"""How `segment_em`'s time grows with the objects: python benchmarks/many_seeds.py

A small image cuts more windows short at its border, so a tenth of the large one's are timed too.
"""

import time
import zlib

import numpy as np
from scipy import ndimage as ndi

import napari_graphcut_priors as gc
from napari_graphcut_priors.io.synthetic import em_stack


def tissue(count):
    """Copies of one generated slice, so that objects are as hard at any count; a dab in each."""
    (image,), (truth,) = em_stack((1, 256, 256), cell_size=40)
    depth = ndi.distance_transform_edt(np.pad(truth > 0, 1))[1:-1, 1:-1]
    centres = np.array(ndi.maximum_position(depth, truth, np.unique(truth)[1:]))
    centres = centres[depth[tuple(centres.T)] > 5]
    side = int(np.ceil(np.sqrt(count / len(centres))))
    points = np.vstack([centres + 256 * np.array(tile) for tile in np.ndindex(side, side)])[:count]
    dabs = points[:, None] + np.argwhere(np.ones((5, 5))) - 2
    ids = np.arange(1, count + 1).repeat(25)
    return np.tile(image, (side, side)), gc.Marks(dabs.reshape(-1, 2), ids)


if __name__ == "__main__":
    gc.segment_em(*tissue(5))
    large, marks = tissue(1000)
    for image, seeds in (tissue(100), (large, marks.where(marks.ids % 10 == 0)), (large, marks)):
        start = time.process_time()
        result = gc.segment_em(image, seeds)
        seconds = time.process_time() - start
        print(
            f"{len(result.patches)} objects in {image.shape}: {seconds:.2f} s of CPU, "
            f"checksum {zlib.crc32(result.labels):x}"
        )
