"""How `segment_em`'s time grows with the objects: python benchmarks/many_seeds.py [counts]"""

import sys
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
    for count in map(int, sys.argv[1:] or (100, 1000)):
        given, start = tissue(count), time.process_time()
        result = gc.segment_em(*given)
        seconds = time.process_time() - start
        print(f"{count} objects: {seconds:.2f} s of CPU, checksum {zlib.crc32(result.labels):x}")
