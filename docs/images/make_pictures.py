"""Does the manual's walk-throughs in a real window, and writes their pictures beside this file.

From a checkout, with a display of at least 1400 x 900:

    PYTHONPATH=tests python docs/images/make_pictures.py [JOB ...]

Every picture shows a generated sample. The sample's true labels say where to click, and how to
answer the review.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from driver import SHIFT, Window, wait
from PIL import Image, ImageDraw, ImageFont, ImageQt
from scipy import ndimage as ndi

from napari_graphcut_priors.io.samples.mitochondria import mitochondria_stack
from napari_graphcut_priors.io.samples.neuropil import CELL_MIDDLES, faint_slice
from napari_graphcut_priors.io.synthetic import em_stack
from napari_graphcut_priors.io.synthetic_layers import layered_scan

HERE, PLUGIN = Path(__file__).parent, "napari-graphcut-priors"
WINDOW_SIZE, ANIMATION_WIDTH, CAPTION_HEIGHT = (1040, 760), 780, 44
LAYER_NAMES = "Vitreous", "Fibres", "Inner", "Middle", "Outer", "Pigment", "Choroid"


class PatientWindow(Window):
    def until(self, condition, seconds=900):
        super().until(condition, seconds)


def start(window, sample, panel):
    window.viewer.open_sample(PLUGIN, sample)
    napari_docks = window.viewer.window._qt_viewer
    napari_docks.dockLayerControls.hide()
    napari_docks.dockLayerList.hide()
    window.viewer.window.resize(*WINDOW_SIZE)
    opened = window.open(panel)
    wait(300)
    window.viewer.reset_view()
    return opened


def grab(window):
    wait(500)
    native = window.viewer.window._qt_window
    return ImageQt.fromqpixmap(native.screen().grabWindow(native.winId())).convert("RGB")


def save(window, name):
    grab(window).save(HERE / f"{name}.jpg", quality=65, optimize=True)
    print(f"{name}: {window.panel.status.text()}")


def middles(truth, count):
    """A point deep inside each of the largest objects that the frame does not cut."""
    sizes = np.bincount(truth.ravel())
    sizes[[0, *truth[[0, -1]].ravel(), *truth[:, [0, -1]].ravel()]] = 0
    depths = (ndi.distance_transform_edt(truth == k) for k in np.argsort(-sizes)[:count])
    return [np.unravel_index(depth.argmax(), truth.shape) for depth in depths]


def until_learnt(window):
    line = window.panel.learning.line
    window.until(lambda: "Learnt" in line.text() and "Learning" not in line.text())


def is_right(question, labels, truth):
    def true_id(values):
        return np.bincount(values[values > 0], minlength=1).argmax()

    changed = np.zeros(labels.shape, bool)
    for box, mask, _ in question.patches:
        changed[box] |= mask
    if question.kind in ("missed", "spurious"):
        return (np.mean(truth[changed] > 0) > 0.5) == (question.kind == "missed")
    same = true_id(truth[changed]) == true_id(truth[(labels == question.ids[0]) & ~changed])
    return same != (question.kind == "false merge")


def mitochondria(window):
    panel, truth = start(window, "generated_mitochondria", "Objects"), mitochondria_stack()[1]
    panel.form.controls["boundary"].value = "texture"
    z = window.viewer.dims.current_step[0]
    for number, point in enumerate(middles(truth[z], 5)[::-1]):
        window.paint((z, *point))
        window.key("H")
        if number == 0:
            save(window, "mitochondria-click")
        window.key("N")
    panel.everything.scope.setCurrentText("the stack")
    window.key("E", SHIFT)
    save(window, "mitochondria-all")
    window.key("N", SHIFT)
    window.viewer.window.remove_dock_widget(panel)
    window.panel = measure = window.viewer.window.add_plugin_dock_widget(PLUGIN, "Measure")[1]
    window.until(lambda: measure.chart is not None and not measure.busy)
    window.viewer.reset_view()
    save(window, "mitochondria-table")


def dense_slice(window):
    """Also the README's animation."""
    panel, truth = start(window, "generated_slice", "Objects"), faint_slice()[1]
    frames = []

    def film(caption, seconds):
        frames.append((captioned(grab(window), caption), 1000 * seconds))

    window.key("C", SHIFT)
    film("1. Click a few objects", 0.8)
    for point in CELL_MIDDLES:
        window.paint(point)
        film("1. Click a few objects", 0.6)
    window.key("C", SHIFT)
    until_learnt(window)
    film("2. It learns from them", 2)
    window.key("E", SHIFT)
    film("3. One key labels everything", 2.5)
    save(window, "dense-all")
    window.key("R", SHIFT)
    save(window, "dense-review")
    for number in range(10):
        if (question := panel.review.question) is None:
            break
        yes = is_right(question, window.labels, truth)
        print(question.kind, f"{question.probability:.2f}", yes)
        if number < 2:
            film(f"4. Review the likely errors: {'yes' if yes else 'no'}", 2)
        window.key("Y") if yes else window.key("Y", SHIFT)
    window.key("N", SHIFT)
    window.viewer.reset_view()
    film("Done", 2.5)
    write_animation(frames, HERE / "flow.gif")


def captioned(picture, caption):
    height = round(picture.height * ANIMATION_WIDTH / picture.width)
    frame = Image.new("RGB", (ANIMATION_WIDTH, height + CAPTION_HEIGHT), "white")
    frame.paste(picture.resize((ANIMATION_WIDTH, height), Image.LANCZOS), (0, CAPTION_HEIGHT))
    font = ImageFont.load_default(26)
    ImageDraw.Draw(frame).text((12, CAPTION_HEIGHT / 2), caption, "black", font, "lm")
    return frame


def write_animation(frames, path):
    """With one palette and no dithering, a frame stores only what has changed."""
    pictures, durations = zip(*frames, strict=True)
    palette = Image.fromarray(np.vstack(pictures)).quantize(160, Image.Quantize.FASTOCTREE)
    first, *rest = (p.quantize(palette=palette, dither=Image.Dither.NONE) for p in pictures)
    first.save(path, save_all=True, append_images=rest, duration=list(durations), loop=0)


def neurites(window):
    panel, truth = start(window, "generated_em", "Objects"), em_stack()[1]
    panel.form.controls["boundary"].value = "dark"
    z = window.viewer.dims.current_step[0]
    first, *others = middles(truth[z], 10)
    window.paint((z, *first))
    window.key("H")
    save(window, "neurites-follow")
    window.key("N")
    window.key("C", SHIFT)
    for point in others:
        window.paint((z, *point))
    window.key("C", SHIFT)
    window.key("H", SHIFT)
    print(panel.status.text())
    window.key("F", SHIFT)
    window.viewer.scene.camera.angles = 25, -55, 0
    save(window, "neurites-3d")


def retina_study(window):
    panel, truth = start(window, "generated_study", "Tissue layers"), layered_scan()[1]
    for layer, name in enumerate(LAYER_NAMES, 1):
        if layer > 1:
            window.key("N")
        panel.classes.item(layer - 1).setText(name)
        for columns in (range(30, 200, 20), range(420, 540, 20)):
            window.paint(*((np.flatnonzero(truth[:, x] == layer).mean(), x) for x in columns))
    window.key("S", SHIFT)
    save(window, "retina-strokes")

    def settle():
        window.until(lambda: not panel.study.busy)
        window.settle()

    scans = Path(panel.workspace.document.image.source["path"]).parent
    panel.study_section.expand(False)
    panel.study.start(scans)
    settle()
    window.key("I", SHIFT)
    settle()
    panel.study.set_groups(scans.parent / "groups.csv")
    settle()
    save(window, "retina-study")
    window.click("Plot")
    wait(500)
    panel.study.figure.grab().save(str(HERE / "retina-groups.png"))


JOBS = {job.__name__: job for job in (mitochondria, dense_slice, neurites, retina_study)}

if __name__ == "__main__":
    for name in sys.argv[1:] or JOBS:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["XDG_DATA_HOME"] = os.environ["GRAPHCUT_PRIORS_AUTOSAVE"] = scratch
            with PatientWindow() as window:
                JOBS[name](window)
            assert not window.errors, window.errors
