"""An annotation's labels, object list and surfaces, as files for other programs."""

import re
from collections.abc import Callable
from pathlib import Path

from ...base.control import Cancel
from ...base.planes import Plane
from ...io import files
from ...io.formats import has_suffix, stem
from ...io.meshes import MESH_OUTPUTS, write_meshes
from ...io.writing import IMAGE_OUTPUTS
from ...measure.meshes import meshes
from ...measure.objects import objects
from ..document.document import Document
from ..tools.scheduler import Job

FILTERS = ";;".join(
    f"{name} ({' '.join(f'*{suffix}' for suffix in suffixes)})"
    for name, suffixes in (("Labels", IMAGE_OUTPUTS), ("Meshes", MESH_OUTPUTS))
)
"""For a file dialog."""


def export(doc: Document, path: Path, inputs: list[Path]) -> None:
    """Write labels or meshes, by the ending, and the table beside them. It spares `inputs`."""
    if not has_suffix(path, IMAGE_OUTPUTS + MESH_OUTPUTS):
        path = path.with_name(f"{path.name}.tif")
    table_path = path.with_name(f"{stem(path)}.objects.csv")

    def compute(cancel: Callable[[], bool]) -> None:
        for output in (path, table_path):
            files.check_output(output, inputs)
        if has_suffix(path, MESH_OUTPUTS):
            export_meshes(doc, path)
        else:
            files.write_image(path, doc.labels, doc.image.geometry)
        table = objects(doc, doc.image.array, channel_axis=-1 if doc.image.colour else None)
        files.write_table(table_path, table)

    def command() -> None:
        doc.drop_preview()
        done = f"Wrote {path.name} and {table_path.name}."
        doc.scheduler.start(Job(compute, lambda _: doc.notice.emit(done), replaceable=False))

    doc.scheduler.queue(command, after_result=True)


def export_meshes(doc: Document, path: Path, cancel: Cancel = None) -> None:
    """Each is named by its object's id and name."""
    geometry, space = doc.image.geometry, doc.image.geometry.spatial
    others = [size for at, size in enumerate(doc.shape) if at not in space]
    if len(space) != 3 or max(others, default=1) > 1:
        raise ValueError(
            f"Meshes need one volume, and these labels have the axes {geometry.axes} of shape "
            f"{doc.shape}. Export them as labels."
        )
    position = tuple(None if at in space else 0 for at in range(len(doc.shape)))
    volume, index = (Plane(doc.labels, position), None) if others else (doc.labels, doc.label_index)
    named = {
        re.sub(r"\W+", "_", f"{label} {doc.record(label).name}".strip()): mesh
        for label, mesh in meshes(volume, index=index, cancel=cancel).items()
    }
    write_meshes(path, named, geometry.part(space))
