"""Thickness, density and depth profiles of the layers in any label image, as pandas tables."""

from .depth import depth_profile, sublayers
from .groups import group_means, t_tests
from .layer import Layer
from .meshes import meshes
from .nested import fibres
from .nuclei import find_nuclei
from .objects import objects
from .profiles import density, thickness, thickness_map
from .study.figures import plot_from_above, plot_groups
from .study.totals import layers, thickness_from_above

__all__ = [
    "Layer",
    "density",
    "depth_profile",
    "fibres",
    "find_nuclei",
    "group_means",
    "layers",
    "meshes",
    "objects",
    "plot_from_above",
    "plot_groups",
    "sublayers",
    "t_tests",
    "thickness",
    "thickness_from_above",
    "thickness_map",
]
