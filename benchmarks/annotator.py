"""A scripted annotator in a real window, who knows the truth and uses only mouse and keys.

    xvfb-run -a python benchmarks/annotator.py neurites
    xvfb-run -a python benchmarks/annotator.py slice

`neurites` traces and repairs neurites of em-cortex to a 3D IoU of 0.9. With release 0.1 on the
path, it uses that release's panel.
`slice` labels one section of em-vnc until 95% of its profiles have an IoU of 0.8.
A gesture is a stroke, a click or a key; scrolling and pointing are free.
"""

import argparse
import json
import os
import sys
import tempfile
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import robot
from data import read
from neurite_annotator import AIM, BRUSH_SIZE, Neurite, deepest, trace
from scipy import ndimage as ndi
from scipy import sparse
from skimage import measure

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from driver import CTRL, SHIFT, Qt, QTest, Window

ONE_PANEL = find_spec("napari_graphcut_priors.widgets.panels") is not None
MOST_GESTURES = 200
"""For one neurite, lest the script never ends."""


class Annotator:
    prefers_loops = False

    def __init__(self, window, image, **placed):
        self.window, self.gestures, self.drawn = window, Counter(), 0.0
        window.viewer.add_image(image, **placed)
        window.open("Objects" if ONE_PANEL else "Outline cells")

    @property
    def labels(self):
        return self.window.labels

    @property
    def steps(self):
        return len(self.window.panel.workspace.document.history.done)

    def look_at(self, point):
        if len(point) == 3:
            self.window.viewer.dims.set_current_step(0, point[0])
        self.window.point_at(point)

    def key(self, name, at=None):
        if at is not None:
            self.look_at(at)
        self.gestures[name] += 1
        *modifier, key = name.split("+")
        self.window.key(key, *[{"Shift": SHIFT, "Ctrl": CTRL}[m] for m in modifier])

    def take_brush(self, ink):
        if self.window.panel.workspace.ink != ink:
            self.key("G")

    def paint(self, *points, ink=1):
        self.take_brush(ink)
        self._begin("stroke", points)
        self.window.paint(*points)

    def encircle(self, points, leaking):
        self.take_brush(1)
        self.loop(points)

    def loop(self, points):
        self._begin("loop", path := [*points, points[0]])
        canvas, right = self.window.canvas, Qt.MouseButton.RightButton
        QTest.mouseClick(canvas, right, pos=self.window.on_screen(points[0]))
        for point in path[1:]:
            self.window.move(point)
        self.window.settle()

    def end_at(self, z, step):
        self.look_at((z - step, 0, 0))
        self.key("Shift+K", (z, 0, 0))

    def _begin(self, kind, points):
        self.look_at(points[0])
        self.gestures[kind] += 1
        self.drawn += np.linalg.norm(np.diff(points, axis=0), axis=1).sum()


class AnnotatorOfFirstRelease(Annotator):
    """Its panels cannot draw round or end an object, so it uses napari's tools on the labels.

    A change of tool counts as one gesture, though it takes a person two or three. It keeps to
    those tools, since going back and forth to the panel's brushes costs more.
    """

    tool, prefers_loops = None, True

    def take_brush(self, ink):
        if self.window.panel.workspace.ink is None:
            self.gestures["change of tool"] += 1
            self.window.click("Object" if ink == 1 else "Background")
        super().take_brush(ink)

    def take_tool(self, mode, label, dimensions=2):
        layer, selection = self.window.panel.workspace.labels, self.window.viewer.layers.selection
        wanted = mode, label, dimensions
        self.gestures["change of tool"] += selection.active is not layer or self.tool != wanted
        selection.active, layer.brush_size, self.tool = layer, BRUSH_SIZE, wanted
        layer.mode, layer.selected_label, layer.n_edit_dimensions = wanted

    def wipe(self, z, mask, dimensions=2):
        pieces = measure.label(mask, connectivity=1)
        for number in np.flatnonzero(np.bincount(pieces.ravel())[1:] >= 20) + 1:
            if self.labels[at := (z, *deepest(pieces == number))]:
                self.take_tool("fill", 0, dimensions)
                self._begin("bucket", [at])
                self.window.paint(at)

    def encircle(self, points, leaking):
        self.wipe(points[0][0], leaking)
        self.take_tool("paint", 1)
        self.loop(points)

    def end_at(self, z, step):
        """It cuts the next slice out, and then empties what lies beyond in 3D."""
        for at in range(z + step, len(self.labels) if step == 1 else -1, step):
            self.wipe(at, self.labels[at] > 0, 2 if at == z + step else 3)


def neurites(window, count, seed):
    truth = measure.label(read("em-cortex/neurons3d.tif"))
    ids = np.flatnonzero(np.bincount(truth[len(truth) // 2].ravel())[1:] >= 400) + 1
    kind = Annotator if ONE_PANEL else AnnotatorOfFirstRelease
    user, rows = kind(window, read("em-cortex/image.tif"), scale=(5, 1, 1)), []
    for label in np.random.default_rng(seed).choice(ids, count, replace=False):
        # A person would set these once. Here each neurite has a layer of its own.
        window.panel.workspace.canvas.layer.brush_size = BRUSH_SIZE
        if ONE_PANEL:
            window.panel.form.controls["outline"].value = "middle"
        user.gestures, user.drawn = Counter(), 0.0
        iou = trace(user, neurite := Neurite(truth == label), MOST_GESTURES)
        rows.append((user.gestures.total(), user.drawn, iou))
        row = {"slices": len(neurite.slices), "IoU": round(iou, 3), "gestures": rows[-1][0]}
        print(json.dumps(row | {"pixels drawn": round(user.drawn)} | user.gestures), flush=True)
        done = window.panel.workspace.labels
        window.panel.labels_picker.value = "New layer"
        window.viewer.layers.remove(done)
        window.settle()
    gestures, drawn, ious = np.transpose(rows)
    summary = {"mean": gestures.mean(), "median": np.median(gestures), "pixels drawn": drawn.mean()}
    print(json.dumps(summary | {"reached the aim": int((ious >= AIM).sum())}))


class Section:
    """Membranes, which the truth leaves unlabelled, do not count."""

    def __init__(self, truth):
        self.truth, self.sizes = truth, np.bincount(truth.ravel())
        self.wanted = np.flatnonzero(self.sizes[1:] >= 133) + 1

    def ious(self, labels):
        rows, columns = self.truth[self.truth > 0], labels[self.truth > 0]
        table = sparse.coo_array((np.ones(rows.size), (rows, columns)))
        table.sum_duplicates()
        union = self.sizes[table.row] + np.bincount(columns)[table.col] - table.data
        best = np.zeros(len(self.sizes))
        np.maximum.at(best, table.row, table.data / union * (table.col > 0))
        return best[self.wanted]

    def score(self, labels):
        return np.minimum(self.ious(labels), 0.8).sum() + self.right(labels)

    def right(self, labels):
        return int((self.ious(labels) >= 0.8).sum())


def mend(user, section, profile, attempt):
    """One gesture for the largest fault of a profile."""
    labels, true = user.window.labels, section.truth == profile
    own = labels == np.bincount(labels[true]).argmax()
    missing, surplus = true & ~own, own & ~true & (section.truth > 0)
    if not labels[own].any():
        user.paint(deepest(true & own))
    elif surplus.sum() > missing.sum():
        smaller = true & own if surplus.sum() > (true & own).sum() else robot.largest(surplus)
        if attempt == 0:
            user.key("Shift+D", deepest(smaller))
        else:
            user.key("Shift+Q", deepest(true & own))
            user.paint(deepest(true))
    else:
        part = robot.largest(missing)
        near = ndi.distance_transform_edt(~part) - robot.depth(true & own)
        start = np.unravel_index(np.where(true & own, near, np.inf).argmin(), true.shape)
        user.paint(tuple(map(int, start)), deepest(part))


def one_slice(window, z):
    section = Section(read("em-vnc/profiles2d.tif")[z])
    user = Annotator(window, read("em-vnc/image.tif")[z])
    goal = int(np.ceil(0.95 * len(section.wanted)))
    user.key("Shift+E")
    print(f"{len(section.wanted)} profiles, {section.right(window.labels)} right after one key")
    user.key("Shift+C")
    attempts = Counter()
    while section.right(window.labels) < goal:
        wrong = section.wanted[section.ious(window.labels) < 0.8].tolist()
        if not (left := [profile for profile in wrong if attempts[profile] < 2]):
            break
        profile = min(left, key=lambda k: (attempts[k], -section.sizes[k]))
        before, steps = section.score(window.labels), user.steps
        mend(user, section, profile, attempts[profile])
        if section.score(window.labels) <= before + 0.01:
            attempts[profile] += 1
            for _ in range(user.steps - steps):
                user.key("Ctrl+Z")
    user.key("Shift+N")
    row = {"right": section.right(window.labels), "goal": goal, "gestures": user.gestures.total()}
    print(json.dumps(row | user.gestures))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["neurites", "slice"])
    parser.add_argument("--count", type=int, default=10, help="of neurites")
    parser.add_argument("--seed", type=int, default=0, help="for choosing them")
    parser.add_argument("--section", type=int, default=15)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as autosaves:
        os.environ["GRAPHCUT_PRIORS_AUTOSAVE"] = autosaves
        with Window() as opened:
            if args.task != "slice":
                neurites(opened, args.count, args.seed)
            else:
                one_slice(opened, args.section)
            print(*opened.errors, sep="\n")
