"""One object through a generated lazy stack, with its labels written straight into zarr.

python benchmarks/huge_stack.py 1000 8192
python benchmarks/huge_stack.py 50 512
"""

import argparse
import json
import resource
import tempfile
import time

import dask.array as da
import numpy as np
import zarr

import napari_graphcut_priors as gc
from napari_graphcut_priors.io.synthetic import em_stack


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("depth", type=int)
    parser.add_argument("side", type=int)
    args = parser.parse_args()
    tile, truth = em_stack((8, 256, 256))

    def chunk(block_id):
        return tile[None, abs((block_id[0] + 7) % 14 - 7)]  # to and fro through the tile

    chunks = (1,) * args.depth, *[(256,) * (args.side // 256)] * 2
    stack = da.map_blocks(chunk, chunks=chunks, meta=tile[:0])
    key = truth[0] == np.bincount(truth[0, 110:146, 110:146].ravel()).argmax()
    gc.propagate(tile[:2], np.array([key, 0 * key]))
    with tempfile.TemporaryDirectory() as folder:
        labels = zarr.create_array(folder, shape=stack.shape, dtype="u1", chunks=(1, 256, 256))
        corner = args.side // 2
        labels[0, corner : corner + 256, corner : corner + 256] = key
        start = time.perf_counter()
        result = gc.propagate(stack, labels, out=labels)
        seconds, slices = time.perf_counter() - start, len(result.confidence[1])
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(
        json.dumps(
            {"slices": slices, "ms per slice": round(1000 * seconds / slices, 1), "MB": megabytes}
        )
    )


if __name__ == "__main__":
    main()
