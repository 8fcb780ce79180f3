"""The window of `graphcut-priors demo`."""

import napari
import numpy as np

from .panels.objects import ObjectsPanel


def open_demo(viewer: napari.Viewer, stack: np.ndarray, click: np.ndarray) -> ObjectsPanel:
    viewer.add_image(stack, name="Generated EM")
    viewer.dims.set_point(0, click[0])
    _, panel = viewer.window.add_plugin_dock_widget("napari-graphcut-priors", "Objects")
    panel.workspace.canvas.layer.paint(click, 1)
    return panel


def show(stack: np.ndarray, click: np.ndarray) -> None:
    open_demo(napari.Viewer(), stack, click)
    napari.run()
