"""Time clicks in a real window: from the release to the written labels, and the longest stall.

    xvfb-run -a python benchmarks/panel.py

A stall is a gap between the ticks of a 1 ms timer. With NUMBA_CACHE_DIR set to an empty folder,
the first line shows the first click after installation.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from data import read
from qtpy.QtCore import QTimer

import napari_graphcut_priors as gc

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from driver import Window, wait

CLICKS = [(y, x) for y in (200, 256, 312) for x in (200, 256, 312)]


class Stalls:
    def __init__(self):
        self.ticks, self.timer = [time.perf_counter()], QTimer()
        self.timer.timeout.connect(lambda: self.ticks.append(time.perf_counter()))
        self.timer.start(1)

    def longest(self):
        self.timer.stop()
        return np.diff([*self.ticks, time.perf_counter()]).max()


def timed(window, gesture):
    """Seconds from the end of `gesture` until the last write, and the longest stall till then."""
    document, writes = window.panel.workspace.document, []
    note = document.pixels_changed.connect(lambda: writes.append(time.perf_counter()))
    start, stalls = time.perf_counter(), Stalls()
    gesture()
    window.until(lambda: not document.scheduler.busy)
    document.pixels_changed.disconnect(note)
    return max(writes, default=np.nan) - start, stalls.longest()


def click(window, at):
    """The button goes up at once, so there is no preview to go on from: the slowest case."""
    window.press(at)
    return timed(window, lambda: window.release(at))


def milliseconds(**seconds):
    return {
        name.replace("_", " "): round(1000 * float(value), 1) for name, value in seconds.items()
    }


def main():
    tile = read("em-vnc/image.tif")[15, :512, :512]
    with Window() as window:
        for size in (512, 8192):
            window.viewer.layers.clear()
            image = np.tile(tile, (size // 512,) * 2)
            window.viewer.add_image(image)
            window.open("Objects")
            window.viewer.scene.camera.center, window.viewer.scene.camera.zoom = (256, 256), 1.2
            wait(500)
            if size == 512:
                first, stall = click(window, CLICKS[0])
                print(json.dumps(milliseconds(first_click=first, longest_stall=stall)))
                window.undo()
            runs, plain = [], []
            for at in CLICKS * 3:
                wait(150)
                runs.append(click(window, at))
                marks = gc.Marks(window.panel.tool.visible_strokes()[0].points)
                start = time.perf_counter()
                gc.segment_em(image, marks)
                plain.append(time.perf_counter() - start)
                window.undo()
            start = time.perf_counter()
            window.canvas.repaint()
            window.canvas.grabFramebuffer()
            frame = time.perf_counter() - start
            (panel, _), (_, stall) = np.median(runs, axis=0), np.max(runs, axis=0)
            times = milliseconds(
                panel=panel, api=np.median(plain), longest_stall=stall, one_frame=frame
            )
            print(json.dumps({"size": size} | times), flush=True)


if __name__ == "__main__":
    main()
