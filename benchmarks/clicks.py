"""More on one click or box: python benchmarks/clicks.py curve | few | boxes | thin | unseen"""

import sys
from functools import partial

import dense_tasks
import em_tasks
import numpy as np
import robot
from data import folder
from edges import pairs
from run import load
from scipy import ndimage as ndi
from skimage import measure

import napari_graphcut_priors as gc

NEUROPIL = ("em-vnc", "em-medulla-sections", "em-cortex")
SEPARATE = ("em-mitochondria", "lm-nuclei", "lm-nuclei-noisy", "lm-phase")
SETS = (*NEUROPIL, "lm-epithelium", *SEPARATE)


def cases(data, count):
    shuffled = em_tasks.shuffled_profiles(
        data["profiles"], np.random.default_rng(1), data["min_area"]
    )
    return [(data["image"][z], mask) for _, (z, mask) in zip(range(count), shuffled, strict=False)]


def clicked(cases, **settings):
    rng, scores = np.random.default_rng(0), []
    for image, truth in cases:
        result = gc.segment_em(image, robot.click(truth, rng), **settings)
        scores.append(robot.iou(result.labels > 0, truth))
    return np.mean(scores)


def taught(name, counts):
    """The later slices of a set, and a model for each count of examples from the earlier ones."""
    early, late = dense_tasks._split(load("clicks", folder() / name, 0))
    labels, models = np.zeros(early["profiles"].shape, np.uint8), [None]
    chosen = em_tasks.shuffled_profiles(
        early["profiles"], np.random.default_rng(0), early["min_area"]
    )
    for label, (z, mask) in zip(range(1, max(counts) + 1), chosen, strict=False):
        labels[z][mask] = label
        if label in counts:
            models.append(gc.learn(list(early["image"]), list(labels)))
    return late, models


def curve():
    """IoU after learning from 0, 5, 10, 20 and 50 objects."""
    for name in sys.argv[2:] or SETS:
        late, models = taught(name, (5, 10, 20, 50))
        score = partial(clicked, cases(late, 100))
        print(name, np.round([score(model=model) for model in models], 2), flush=True)


def few():
    """F1 at 0.5 of labelling everything, after learning from 0, 5 and 20 objects."""
    for name in sys.argv[2:] or SEPARATE:
        data, scores = load("clicks", folder() / name, 0), []
        for model in taught(name, (5, 20))[1]:
            found = dense_tasks.everything(
                lambda image, model=model: gc.segment_all(image, model=model).labels, data, 12, 0
            )
            scores.append(found["f1_at_0.5"])
        print(name, np.round(scores, 2), flush=True)


def boxes():
    """A box 3 pixels wider than the object, in place of the click."""
    for name in SETS:
        scores = [
            robot.iou(gc.segment_em(image, boxes={1: robot.box_around(truth, 3)}).labels > 0, truth)
            for image, truth in cases(
                dense_tasks._split(load("clicks", folder() / name, 0))[1], 100
            )
        ]
        print(name, round(np.mean(scores), 2), flush=True)


def thin():
    """The fifth of 200 profiles with the least area for their perimeter, without and with flux."""
    for name in NEUROPIL:
        every = cases(dense_tasks._split(load("clicks", folder() / name, 0))[1], 200)
        every.sort(key=lambda case: case[1].sum() / measure.perimeter(case[1]) ** 2)
        print(name, [round(clicked(every[:40], flux_weight=w), 3) for w in (0, 1)], flush=True)


def unseen():
    """Kinds of image that no weight saw and no rule was chosen on; and as `boundary="dark"`."""

    def objects(name, label):
        for image, labels in pairs(name):
            truth = labels == label
            if truth.ndim == 3:
                z = truth.sum(axis=(1, 2)).argmax()
                image, truth = image[z], truth[z]
            pieces = measure.label(ndi.binary_fill_holes(truth))
            areas = np.bincount(pieces.ravel())[1:]
            yield from ((image, pieces == n + 1) for n in np.flatnonzero(areas >= 150))

    kinds = {
        "nuclei of blood cells": objects("wbc-nested", 2),
        "left ventricles in MR": objects("cardiac-acdc", 3),
        "right ventricles in MR": objects("cardiac-acdc", 1),
        "objects in photos": objects("photo-grabcut", 1),
    }
    for name, found in kinds.items():
        every = list(found)
        colour = {"channel_axis": -1} if every[0][0].ndim == 3 else {}
        scores = [clicked(every, boundary=b, **colour) for b in ("auto", "dark")]
        print(name, len(every), np.round(scores, 2), flush=True)


if __name__ == "__main__":
    {task.__name__: task for task in (curve, few, boxes, thin, unseen)}[sys.argv[1]]()
