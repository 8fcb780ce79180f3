"""Thickness, density and depth profiles of the layers in any label image, as pandas tables."""

from .depth import depth_profile, sublayers
from .groups import group_means, t_tests
from .layer import Layer
from .meshes import meshes
from .nuclei import find_nuclei
from .objects import objects
from .profiles import density, thickness, thickness_map

__all__ = [
    "Layer",
    "density",
    "depth_profile",
    "find_nuclei",
    "group_means",
    "meshes",
    "objects",
    "sublayers",
    "t_tests",
    "thickness",
    "thickness_map",
]
