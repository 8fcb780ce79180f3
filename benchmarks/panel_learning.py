"""Learning in a real window: what a click gains, and what clicks and the window lose meanwhile.

python benchmarks/panel_learning.py em-mitochondria
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from qtpy.QtCore import QTimer
from scipy import ndimage as ndi

from benchmarks.data import read

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from driver import Window

SMALLEST, TRIED = 150, 20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--examples", type=int, default=10)
    args = parser.parse_args()
    image, truth = (read(f"{args.data}/{name}.tif") for name in ("image", "profiles2d"))
    rng, half = np.random.default_rng(0), len(image) // 2

    def some(slices, count):
        sizes = {z: np.bincount(truth[z].ravel()) for z in slices}
        found = [(z, k) for z in slices for k in np.flatnonzero(sizes[z] >= SMALLEST) if k]
        return rng.permutation(found)[:count].tolist()

    given, tried = np.zeros(image.shape, np.uint16), some(range(half, len(image)), TRIED)
    for label, (z, k) in enumerate(some(range(half), args.examples), 1):
        given[z][truth[z] == k] = label

    with tempfile.TemporaryDirectory() as folder, Window() as window:
        os.environ["GRAPHCUT_PRIORS_AUTOSAVE"] = folder
        window.viewer.add_image(image)
        window.viewer.add_labels(given)
        panel = window.open("Objects")

        def clicks(cases):
            """Each is cleared again. Undo would also hold learning back."""
            scores, seconds = [], []
            for z, k in cases:
                mask = truth[z] == k
                at = np.unravel_index(ndi.distance_transform_edt(mask).argmax(), mask.shape)
                window.viewer.dims.set_current_step(0, z)
                window.settle()
                start = time.perf_counter()
                window.paint((z, *at))
                seconds.append(time.perf_counter() - start)
                found = window.labels[z] > 0
                scores.append((found & mask).sum() / (found | mask).sum())
                panel.tool.clear()
                panel.tool.editor.pick(None)
                window.settle()
            return {"IoU": round(np.mean(scores), 2), "ms": round(1000 * np.median(seconds))}

        def longest_pause(until):
            beats, timer = [time.perf_counter()], QTimer()
            timer.timeout.connect(lambda: beats.append(time.perf_counter()))
            timer.start(5)
            window.until(until, 900)
            timer.stop()
            return round(1000 * np.diff(beats).max(initial=0))

        figures, learner = {"untaught": clicks(tried)}, panel.tool.learner
        panel.tool.describe(*range(1, args.examples + 1), status="done")
        window.until(lambda: learner.learning)
        figures["ms per click while learning"] = clicks(tried[:5])["ms"]
        figures["longest pause, ms"] = longest_pause(lambda: not learner.learning)
        window.until(lambda: "Learnt" in panel.learning.line.text())
        figures |= {"taught": clicks(tried), "line": panel.learning.line.text()}
        print(json.dumps(figures))


if __name__ == "__main__":
    main()
