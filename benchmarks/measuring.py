"""The figures of docs/benchmarks/measure.md.

python benchmarks/measuring.py accuracy | speed CASE | files
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from data import folder, read
from scipy import ndimage as ndi

from napari_graphcut_priors import measure
from napari_graphcut_priors.io import files
from napari_graphcut_priors.io.arrays import LazyArray


def grid(spacing, size=400):
    return np.meshgrid(*(np.arange(0, size, s) - size / 2 + 0.3 for s in spacing), indexing="ij")


def shapes(width, spacing):
    """Signed distances from a median curve, by the kind of shape."""
    y, x = grid(spacing)
    for angle in np.radians(np.arange(3, 90, 7)):
        yield "bands", y * np.cos(angle) + x * np.sin(angle)
    for radius in (width, 90, 150):
        yield "rings", np.hypot(y, x) - radius


def accuracy():
    for width, spacing in [(5, (1, 1)), (20, (1, 1)), (50, (1, 1)), (20, (0.5, 1.5))]:
        errors = {}
        for kind, distance in shapes(width, spacing):
            labels = np.digitize(distance, [-width / 2, width / 2]) + 1
            found = measure.thickness(labels, 2, spacing=spacing)["thickness"]
            errors.setdefault(kind, []).append(found / width - 1)
        for kind, parts in errors.items():
            mean, rows = max(abs(e.mean()) for e in parts), np.abs(np.concatenate(parts))
            print(f"{kind} {width} {spacing}: worst mean {mean:.2%}, rows {rows.mean():.2%} on "
                  f"average, {rows.max():.1%} at worst")  # fmt: skip

    errors, turned = [], []
    for path in sorted(folder().glob("oct-nr206/*_labels.png")):
        labels = read(path)
        rotated = ndi.rotate(labels + 1, 30, order=0)
        for layer in range(1, 9):
            table = measure.thickness(labels, layer)
            mean, length = table["thickness"].mean(), len(table)
            errors.append(mean * length / (labels == layer).sum() - 1)
            turned.append(measure.thickness(rotated, layer + 1)["thickness"].mean() / mean - 1)
    for name, values in (("area", errors), ("turned by 30°", turned)):
        print(f"OCT, {len(values)} layers, {name}: mean {np.abs(values).mean():.2%}, "
              f"worst {np.abs(values).max():.2%}")  # fmt: skip

    truth, found = read("nuclei-dsb/labels.tif"), measure.find_nuclei(read("nuclei-dsb/image.tif"))
    hits = len(set(truth[tuple(found.T)]) - {0})
    print(f"nuclei: {len(found)} found, {hits} of {len(np.unique(truth)) - 1} hit")


def wave(side):
    y, x = np.ogrid[:side, :side]
    depth = y / side + np.float32(0.05) * np.sin(12 * x / side, dtype=np.float32)
    return np.digitize(depth, [0.45, 0.55]).astype(np.uint8) + 1


def speed(case):
    if case == "oct":
        labels, layer = read("oct-nr206/normal1_labels.png"), 5
    elif case == "brain":
        labels, layer = read("brain-mni152/labels.tif"), 2
    else:
        labels, layer = wave(int(case)), 2
    measure.depth_profile(small := wave(100), small, 2)  # imports and kernels
    measure.thickness(small, 2)
    points = np.random.default_rng(0).integers(0, labels.shape, (10_000, labels.ndim))
    for name, call in {
        "thickness": lambda: measure.thickness(labels, layer),
        "density": lambda: measure.density(labels, layer, points),
        "depth_profile": lambda: measure.depth_profile(labels, labels, layer),
    }.items():
        start = time.perf_counter()
        call()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{case} {name}: {time.perf_counter() - start:.3f} s, peak so far {peak:.0f} MB")


def command(*arguments):
    code = (
        "from napari_graphcut_priors.cli import main; main(); "
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    start = time.perf_counter()
    said = subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True)
    assert not said.returncode, said.stderr
    return f"{time.perf_counter() - start:.2f} s, {int(said.stdout.split()[-1]) / 1024:.0f} MB"


def whole_commands():
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        labels = folder() / "oct-nr206/normal1_labels.png"
        arguments = "measure", "thickness", labels, "--layers", "1-8", "-o", scratch / "out.csv"
        print("measure thickness, 8 layers:", command(*arguments))
        tile, points = read("em-vnc/image.tif")[0], scratch / "seeds.csv"
        points.write_text("z,y,x\n5,500,500\n")
        plane = np.tile(tile, (4, 4))
        stack = LazyArray((24, *plane.shape), plane.dtype, lambda index: plane[index[1:]])
        files.write_image(path := scratch / "stack.zarr", stack)
        arguments = "em", path, "--seeds", points, "--extent", "slice", "-o", scratch / "out.zarr"
        print("em, one point in 24 × 4096²:", command(*arguments))


if __name__ == "__main__":
    {"accuracy": accuracy, "speed": speed, "files": whole_commands}[sys.argv[1]](*sys.argv[2:])
