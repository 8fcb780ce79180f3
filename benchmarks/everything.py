"""Every feature, through the API, the panel and the command, on a small and a large input.

    xvfb-run -a python benchmarks/everything.py [FEATURE ...]

The inputs are generated, from seeds that nothing was tuned on. Each cell of the table is measured
in a process of its own, after compilation. Its memory is that process's peak, inputs included.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import peers
import robot
import scribble_tasks
import tifffile
from scipy import ndimage as ndi

import napari_graphcut_priors as gc
from napari_graphcut_priors.io.synthetic import em_stack
from napari_graphcut_priors.io.synthetic_layers import layered_scan

SIZES = {
    "cells": [(512, 512), (8192, 8192)],
    "edit": [(512, 512), (8192, 8192)],
    "propagate": [(7, 512, 512), (70, 2048, 2048)],
    "layers": [(320, 560), (1024, 1792)],
    "thickness": [(320, 560), (1024, 1792)],
    "regions": [(400, 600), (1280, 1920)],
    "shapes": [(256, 256), (832, 832)],
}
PANELS = {"layers": "Tissue layers", "thickness": "Measure"}
PANELS |= {"regions": "Regions", "shapes": "Regions"}


def neuropil(shape, feature):
    image, truth = em_stack((7, 512, 512), seed=77)
    cell = truth[0] == np.bincount(truth[0, 236:276, 236:276].ravel())[1:].argmax() + 1
    lacking = cell & (np.arange(512) > ndi.center_of_mass(cell)[1])
    made = {"image": image, "truth": cell, "labels": truth * ~lacking}
    made["seeds"] = np.uint16(robot.click(cell, np.random.default_rng(0)))
    if feature == "edit":
        made["seeds"] = robot.stroke(lacking) * truth[0][cell][0]
    for name, array in made.items():
        array = array[0] if array.ndim > len(shape) else array[(None,) * (len(shape) - array.ndim)]
        extra = [(0, n - m) for n, m in zip(shape, array.shape, strict=True)]
        made[name] = np.pad(array, extra, "reflect" if name in ("image", "labels") else "constant")
    return made


def blob(shape, colour):
    """A lobed object of two shades on mottled ground."""
    rng, (y, x) = np.random.default_rng(77), np.indices(shape) / shape[0]
    at = (y - 0.5) + 1j * (x - shape[1] / shape[0] / 2)
    truth = np.abs(at) < 0.25 + 0.06 * np.cos(3 * np.angle(at))
    mottle = ndi.zoom(rng.normal(0, 14, (16, 16, 3)), (shape[0] / 16, shape[1] / 16, 1), order=1)
    image = np.where(truth[..., None], (190, 120, 70), (90, 110, 100)) + mottle
    image = np.uint8((image + rng.normal(0, 8, image.shape)).clip(0, 255))
    seeds = np.uint8((np.abs(at.real) < 0.005) & (np.abs(at.imag) < 0.1))
    if colour:
        seeds[(np.abs(np.abs(at.real) - 0.42) < 0.005) & (np.abs(at.imag) < 0.5)] = 2
    return {"image": image if colour else image[..., 0], "seeds": seeds, "truth": truth}


def inputs(feature, shape):
    if feature in ("layers", "thickness"):
        image, truth = layered_scan(shape, seed=77)
        seeds = scribble_tasks.band_strokes(truth - 1, np.random.default_rng(77))
        return {"image": image, "labels": truth, "seeds": np.uint8(seeds)}
    if feature in ("regions", "shapes"):
        return blob(shape, feature == "regions")
    return neuropil(shape, feature)


def api_call(feature, image, seeds, labels=None, truth=None):
    marks = gc.Marks(np.argwhere(seeds), seeds[seeds > 0])
    return {
        "cells": lambda: gc.segment_em(image, marks),
        "edit": lambda: gc.edit(image, labels, marks, boundary="dark"),
        "propagate": lambda: gc.propagate(image, truth),
        "layers": lambda: gc.segment_layers(image, marks, stacked_along=0),
        "thickness": lambda: gc.measure.thickness(labels, 4),
        "regions": lambda: gc.segment_regions(image, marks, channel_axis=-1),
        "shapes": lambda: gc.segment_shapes(image, marks, [truth.T]),
    }[feature]


def peer_call(feature, image, seeds, labels=None, truth=None):
    box = robot.box_around(truth, 60) if feature == "cells" else None
    return {
        "cells": lambda: peers.vu_flux(image, seeds > 0, seeds < 0, box),
        "edit": lambda: peers.vu_edit(image, labels, seeds),
        "propagate": lambda: peers.PEERS["tracks"]["vu_flux"](image, truth[0]),
        "layers": lambda: peers.walker_classes(image, seeds),
        "regions": lambda: peers.grabcut(image, seeds),
    }.get(feature)


COMMANDS = {
    "cells": "em image.tif --seeds seeds.csv -o out.zarr",
    "edit": "edit image.tif --labels labels.tif --strokes seeds.csv --boundary dark -o out.zarr",
    "propagate": "propagate image.tif --seeds seeds.csv -o out.zarr",
    "layers": "layers image.tif --seeds seeds.csv --stacked-along 0 -o out.tif",
    "thickness": "measure thickness labels.tif --layers 4 -o out.csv",
    "regions": "regions image.tif --seeds seeds.csv -o out.tif",
    "shapes": "shapes image.tif --seeds seeds.csv --templates truth.tif -o out.tif",
}


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def in_panel(feature, image, seeds, labels=None, truth=None):
    """From the last stroke or key to the result, then for undo and for a first save."""
    from panel import Stalls, Window, wait

    from napari_graphcut_priors.annotation.document.packing import packed
    from napari_graphcut_priors.annotation.document.strokes import TAKE_INK, Stroke

    with Window() as window:
        window.viewer.add_image(image)
        if feature in ("edit", "thickness"):
            window.viewer.add_labels(labels)
        name = PANELS.get(feature, "Objects")
        panel = window.viewer.window.add_plugin_dock_widget("napari-graphcut-priors", name)[1]

        def timed(gesture):
            wait(300)
            start, stalls = time.perf_counter(), Stalls()
            gesture()
            wait(1)
            window.until(lambda: not (panel if feature == "thickness" else tool.scheduler).busy)
            return time.perf_counter() - start, stalls.longest()

        if feature == "thickness":
            timed(lambda: None)
            return dict(
                zip(("s", "stall"), timed(lambda: setattr(panel.ids, "value", "4")), strict=True)
            )
        tool, points = panel.tool, np.argwhere(seeds)
        axes = tuple(range(seeds.ndim))[-2:]
        stroke = Stroke(
            points, np.full(len(points), TAKE_INK) if feature == "edit" else seeds[seeds > 0], axes
        )
        gesture = {"propagate": lambda: tool.propagate((0, None, None), "down")}.get(
            feature, lambda: tool.paint(stroke)
        )
        {
            "edit": lambda: (
                tool.configure(gc.EMSettings(boundary="dark")),
                tool.editor.pick(int(seeds.max())),
            ),
            "propagate": lambda: tool.paint(stroke),
            "layers": lambda: tool.configure(gc.LayersSettings(stacked_along=0)),
            "shapes": lambda: tool.add_template(packed([truth.T])),
        }.get(feature, lambda: None)()
        timed(gesture)
        undo, _ = timed(tool.document.undo)
        spent, stall = timed(gesture)
        saved, save_controller = [], panel.workspace.save_controller
        save_controller.notice.connect(saved.append)
        save = seconds(
            lambda: (save_controller.save(Path("work.graphcut")), window.until(lambda: saved))
        )
    return {"s": spent, "stall": stall, "undo": undo, "save": save}


def child(feature, route):
    warnings.simplefilter("ignore")
    arrays = {
        path.stem: tifffile.imread(path) for path in Path().glob("*.tif") if path.stem != "out"
    }
    if route == "panel":
        print(json.dumps(in_panel(feature, **arrays)))
    elif call := (api_call if route == "api" else peer_call)(feature, **arrays):
        print(json.dumps({"s": min(seconds(call) for _ in range(3 if route == "api" else 1))}))


def measured(command, folder):
    """What the process printed, its whole time, and its peak memory."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *command], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    found = json.loads(printed) if printed.startswith(b"{") else {}
    return found, time.perf_counter() - start, usage.ru_maxrss // 1024


def duration(value):
    return "" if value is None else f"{value:.1f} s" if value >= 1 else f"{1000 * value:.0f} ms"


def prepare(feature, size, folder):
    made = inputs(feature, SIZES[feature][int(size)])
    for name, array in made.items():
        tifffile.imwrite(Path(folder, f"{name}.tif"), np.uint8(array) if name == "seeds" else array)
    rows = np.column_stack([np.argwhere(made["seeds"]), made["seeds"][made["seeds"] > 0]])
    header = ",".join([*"zyx"[-made["seeds"].ndim :], "id"])
    np.savetxt(Path(folder, "seeds.csv"), rows, "%d", ",", header=header, comments="")


def row(feature, size):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["GRAPHCUT_PRIORS_AUTOSAVE"] = str(Path(folder, "autosave"))
        measured([__file__, "--prepare", feature, str(size), folder], folder)
        (api, _, api_mb), (peer, *_), (panel, _, panel_mb) = (
            measured([__file__, "--child", feature, route], folder)
            for route in ("api", "peer", "panel")
        )
        _, whole, cli_mb = measured(
            ["-m", "napari_graphcut_priors.cli", *COMMANDS[feature].split()], folder
        )
    cells = [
        feature,
        " × ".join(map(str, SIZES[feature][size])),
        f"{duration(api['s'])}, {api_mb} MB",
        f"{peer['s'] / api['s']:.0f}×" if peer else "",
        f"{duration(panel['s'])}, {panel_mb} MB",
        *(duration(panel.get(name)) for name in ("stall", "undo", "save")),
        f"{duration(whole)}, {cli_mb} MB",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", default=list(SIZES))
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--prepare", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child or args.prepare:
        return child(*args.child) if args.child else prepare(*args.prepare)
    print("| Feature | Input | API | Against the peer | Panel | Stall | Undo | Save | Command |")
    print("|---" * 9 + "|")
    for feature in args.features:
        for size in (0, 1):
            row(feature, size)


if __name__ == "__main__":
    main()
