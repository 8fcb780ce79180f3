"""`segment_all` on a generated lazy stack, from dask to zarr.

    python benchmarks/huge_volume.py 32 2048
    python benchmarks/huge_volume.py 120 4096
    python benchmarks/huge_volume.py 32 2048 --kill

The second has 2 billion voxels. `--kill` runs on a loopback cluster that loses a worker, and
compares the labels with those of one process.
"""

import argparse
import json
import os
import resource
import tempfile
import time
from pathlib import Path

import dask.array as da
import numpy as np
import zarr

import napari_graphcut_priors as gc
from napari_graphcut_priors.io.synthetic import em_stack

TILE = 1024


def lazy_stack(depth, side):
    """One generated stack, mirrored along every axis."""
    tile = em_stack((8, TILE // 4, TILE // 4), cell_size=50, membrane_width=3)[0]
    tile = tile.repeat(4, 1).repeat(4, 2)

    def chunk(block_id):
        z, y, x = block_id
        return tile[None, abs((z + 7) % 14 - 7), :: (-1) ** y, :: (-1) ** x]

    chunks = (1,) * depth, *[(TILE,) * (side // TILE)] * 2
    return da.map_blocks(chunk, chunks=chunks, meta=tile[:0])


def labelled(stack, path, **options):
    out = zarr.create_array(path, shape=stack.shape, dtype="u4", chunks=(1, TILE, TILE))
    return gc.segment_all(stack, spacing=(20, 1, 1), extent="sections", out=out, **options)


def on_a_cluster_that_loses_a_worker(stack, path):
    from distributed import LocalCluster

    layout = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "2GB"}
    with LocalCluster(**layout, host="127.0.0.1", dashboard_address=None) as cluster:
        victims = [next(iter(cluster.workers.values())).pid]

        def kill_one(done, total):
            if victims:
                os.kill(victims.pop(), 9)

        return labelled(stack, path, scheduler=cluster.scheduler_address, progress=kill_one)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("depth", type=int)
    parser.add_argument("side", type=int)
    parser.add_argument("--kill", action="store_true")
    args = parser.parse_args()
    stack = lazy_stack(args.depth, args.side)
    with tempfile.TemporaryDirectory() as folder:
        labelled(stack[:2, :512, :512], Path(folder, "compiled"))
        start, cpu = time.perf_counter(), time.process_time()
        result = labelled(stack, Path(folder, "local"))
        row = {
            "voxels": int(stack.size),
            "objects": len(result.object_confidence),
            "ns per voxel": round(1e9 * (time.perf_counter() - start) / stack.size, 1),
            "CPU ns per voxel": round(1e9 * (time.process_time() - cpu) / stack.size, 1),
            "MB, all threads": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
        }
        if args.kill:
            shared = on_a_cluster_that_loses_a_worker(stack, Path(folder, "shared"))
            row["equal"] = all(np.array_equal(shared[z], result[z]) for z in range(args.depth))
    print(json.dumps(row))


if __name__ == "__main__":
    main()
