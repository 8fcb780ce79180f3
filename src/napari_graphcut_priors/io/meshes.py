"""Surfaces as files for Blender, MeshLab and the like."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..image.geometry import Geometry
from .formats import has_suffix
from .writing import replacing

MESH_OUTPUTS = (".glb", ".obj", ".ply", ".stl")


def check_mesh_name(path: Path) -> None:
    if not has_suffix(path, MESH_OUTPUTS):
        raise ValueError(f"Name the meshes {', '.join(MESH_OUTPUTS)}, not {path.name}.")


def write_meshes(
    path: Path, meshes: Mapping[str, tuple[np.ndarray, np.ndarray]], geometry: Geometry
) -> None:
    """By name, vertices as indices and faces. The file has positions as x, y, z in one unit."""
    import trimesh  # slow to import

    check_mesh_name(path)
    if not meshes:
        raise ValueError("There is no object to make a mesh of.")
    rows = [geometry.axes.index(axis) for axis in "XYZ"]
    unknown = {at: geometry.spacing[at] for at in rows if not geometry.sizes[at]}
    sized = geometry.resized(unknown, geometry.unit)
    to_world = sized.converted(geometry.unit or "µm").matrix[[*rows, -1]]
    scene = trimesh.Scene()
    for name, (vertices, faces) in meshes.items():
        mesh = trimesh.Trimesh(vertices, faces, process=False).apply_transform(to_world)
        scene.add_geometry(mesh, node_name=name, geom_name=name)
    with replacing(path) as partial:
        scene.export(partial, file_type=path.suffix[1:].lower())
