"""A scripted annotator in a real window, who knows the truth and uses only mouse and keys.

    xvfb-run -a python benchmarks/annotator.py neurites
    xvfb-run -a python benchmarks/annotator.py proposals
    xvfb-run -a python benchmarks/annotator.py slice

`neurites` traces and repairs neurites of em-cortex to a 3D IoU of 0.9. With release 0.1 on the
path, it uses that release's panel. `proposals` does the same from a stack labelled by one key.
`slice` labels one section of em-vnc until 95% of its profiles have an IoU of 0.8.
A gesture is a stroke, a click or a key; scrolling and pointing are free.
"""

import argparse
import json
import os
import sys
import tempfile
from collections import Counter
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import robot
from data import read
from scipy import ndimage as ndi
from scipy import sparse
from skimage import measure

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from driver import CTRL, SHIFT, Window

ONE_PANEL = find_spec("napari_graphcut_priors.widgets.panels") is not None
MOST_GESTURES = 40
"""For one neurite."""


class Annotator:
    def __init__(self, window, image, **placed):
        self.window, self.gestures = window, Counter()
        window.viewer.add_image(image, **placed)
        window.open("Objects" if ONE_PANEL else "Outline cells")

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

    def paint(self, *points, ink=1):
        if self.window.panel.workspace.ink != ink:
            self.key("G")
        self.look_at(points[0])
        self.gestures["stroke"] += 1
        self.window.paint(*points)

    def wipe(self, points):
        """Release 0.1 removes a profile only with napari's bucket, on the labels themselves."""
        layer = self.window.panel.workspace.labels
        self.window.viewer.layers.selection.active = layer
        layer.mode, layer.selected_label = "fill", 0
        for point in points:
            self.look_at(point)
            self.window.paint(point)
        self.window.click("Object")
        self.gestures["bucket"] += len(points)
        self.gestures["to the bucket and back"] += 2

    @property
    def steps(self):
        return len(self.window.panel.workspace.document.history.done)


def deepest(mask):
    return tuple(map(int, np.unravel_index(robot.depth(mask).argmax(), mask.shape)))


class Neurite:
    """Pixels within 2 of the true outline do not count: the truth runs along the membrane."""

    def __init__(self, truth):
        self.truth = truth
        self.judged = np.array([robot.judged(p) if p.any() else ~p for p in truth])
        self.slices = np.flatnonzero(truth.any(axis=(1, 2)))
        self.start = len(truth) // 2
        self.given_up = np.zeros_like(truth)

    def iou(self, mask):
        return (mask & self.truth & self.judged).sum() / ((mask | self.truth) & self.judged).sum()

    def next_error(self, mask):
        """Outwards from the start, since later slices depend on earlier ones; gross ones first."""
        wrong = (mask != self.truth) & self.judged & ~self.given_up
        areas = np.maximum((self.truth & self.judged).sum(axis=(1, 2)), 150)
        order = np.argsort(abs(np.arange(len(mask)) - self.start), kind="stable").tolist()
        for share in (0.3, 0.1, 0.03):
            for z in order:
                if wrong[z].sum() > share * areas[z]:
                    patches = [
                        robot.largest(m)
                        for m in (wrong[z] & mask[z], wrong[z] & ~mask[z])
                        if m.any()
                    ]
                    if (patch := max(patches, key=np.sum)).sum() > share * areas[z]:
                        return z, patch
        return None


def trace(user, neurite):
    def mask():
        return user.window.labels > 0

    def count():
        return user.gestures.total() + 1  # with Accept

    user.paint((neurite.start, *deepest(neurite.truth[neurite.start])))
    while neurite.iou(before := mask()) < 0.9 and count() < MOST_GESTURES:
        if (error := neurite.next_error(before)) is None:
            break
        if error[0] != neurite.start and not user.gestures["H"]:  # the first slice is good now
            user.look_at((neurite.start, 0, 0))
            user.key("H")
            continue
        z, patch = error
        at, true, steps = (z, *deepest(patch)), neurite.truth[z], user.steps
        pieces = measure.label(before[z])
        piece = pieces == pieces[at[1:]]
        last = int(np.clip(z, *neurite.slices[[0, -1]]))
        if not before[at]:
            user.paint(at)
            onward = z + (1 if z > neurite.start else -1)
            if user.gestures["H"] and onward in neurite.slices and not mask()[onward].any():
                user.key("H")
        elif z != last and ONE_PANEL and before[last].any():
            user.key("Shift+K", (last, *at[1:]))
        elif z != last and not ONE_PANEL:
            beyond = range(z, len(before)) if z > last else range(z + 1)
            parts = {k: measure.label(before[k]) for k in beyond}
            user.wipe([(k, *deepest(p == n + 1)) for k, p in parts.items() for n in range(p.max())])
        elif (piece & true).sum() < 0.1 * piece.sum():
            user.key("Shift+X", at) if ONE_PANEL else user.wipe([at])
        else:
            user.paint(at, ink=2)
        wrong_before, wrong_after = (
            ((m[z] != true) & neurite.judged[z]).sum() for m in (before, mask())
        )
        if wrong_after >= wrong_before:
            for _ in range(user.steps - steps):
                user.key("Ctrl+Z")
            neurite.given_up[z] |= patch
    user.key("N")
    return neurite.iou(mask())


def assemble(user, neurite):
    """Pick the proposal that fits best, and make whichever repair promises most."""
    truth, judged, tried = neurite.truth, neurite.judged, set()

    def gains():
        """By id: its pixels inside the neurite less those outside."""
        labels = user.window.labels
        count = int(labels.max()) + 1
        inside = np.bincount(labels[truth & judged], minlength=count)
        return inside, 2 * inside - np.bincount(labels[judged], minlength=count)

    def within(mask):
        z = int(mask.sum(axis=(1, 2)).argmax())
        return z, *deepest(mask[z])

    def score():
        return neurite.iou(user.window.labels == own)

    own = int(gains()[0][1:].argmax()) + 1
    user.key("U", within(user.window.labels == own))
    while (before := score()) < 0.9 and user.gestures.total() + 1 < MOST_GESTURES:
        labels, steps, gain = user.window.labels, user.steps, gains()[1]
        gain[[0, own, *(k for k in tried if k < len(gain))]] = 0
        mask = labels == own
        wrong = (mask != truth) & judged & ~neurite.given_up
        z = int(wrong.sum(axis=(1, 2)).argmax())
        patches = [robot.largest(m) for m in (wrong[z] & mask[z], wrong[z] & ~mask[z]) if m.any()]
        patch = max(patches, key=np.sum)
        first, last = neurite.slices[[0, -1]].tolist()
        beyond, end, step = max(
            (wrong[:first].sum(), first, -1), (wrong[last + 1 :].sum(), last, 1)
        )
        at, pieces = (z, *deepest(patch)), measure.label(mask[z])
        if gain.max() > max(patch.sum(), beyond):
            tried.add(other := int(gain.argmax()))
            user.key("Shift+J", within(labels == other))
        elif beyond > patch.sum() and mask[end].any():
            user.look_at((end - step, 0, 0))
            user.key("Shift+K", (end, 0, 0))
        elif not mask[at]:
            user.key("Shift+T", at) if labels[at] else user.paint(at)
        elif truth[z][pieces == pieces[at[1:]]].mean() < 0.1:
            user.key("Shift+X", at)
        else:
            user.key("Shift+D", at)
        if score() <= before:
            for _ in range(user.steps - steps):
                user.key("Ctrl+Z")
            neurite.given_up[z] |= patch
    user.key("N")
    return score()


def neurites(window, count, from_proposals):
    truth = measure.label(read("em-cortex/neurons3d.tif"))
    middle = truth[len(truth) // 2]
    ids = np.flatnonzero(np.bincount(middle.ravel())[1:] >= 400) + 1
    user, rows = Annotator(window, read("em-cortex/image.tif"), scale=(5, 1, 1)), []
    if from_proposals:
        window.panel.everything.scope.setCurrentText("the stack")
        window.panel.tool.learner.pause(True)
        window.until = partial(window.until, seconds=1800)
        user.key("Shift+E")
    for label in np.random.default_rng(0).choice(ids, count, replace=False):
        user.gestures.clear()
        neurite = Neurite(truth == label)
        iou = (assemble if from_proposals else trace)(user, neurite)
        rows.append((user.gestures.total(), iou))
        row = {"slices": len(neurite.slices), "IoU": round(iou, 3), "gestures": rows[-1][0]}
        print(json.dumps(row | user.gestures), flush=True)
        if from_proposals:
            continue
        done = window.panel.workspace.labels
        window.panel.labels_picker.value = "New layer"
        window.viewer.layers.remove(done)
        window.settle()
    gestures, ious = np.transpose(rows)
    summary = {"mean": gestures.mean(), "median": np.median(gestures), "mean IoU": ious.mean()}
    print(json.dumps(summary | {"reached 0.9": int((ious >= 0.9).sum())}))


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
    parser.add_argument("task", choices=["neurites", "proposals", "slice"])
    parser.add_argument("--count", type=int, default=10, help="of neurites")
    parser.add_argument("--section", type=int, default=15)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as autosaves:
        os.environ["GRAPHCUT_PRIORS_AUTOSAVE"] = autosaves
        with Window() as opened:
            if args.task != "slice":
                neurites(opened, args.count, args.task == "proposals")
            else:
                one_slice(opened, args.section)
            print(*opened.errors, sep="\n")
