"""An annotation's labels and object list, as files for other programs."""

from collections.abc import Callable
from pathlib import Path

from ...io import files
from ...io.formats import has_suffix
from ...measure.objects import objects
from ..document.document import Document
from ..tools.scheduler import Job


def export(doc: Document, path: Path, inputs: list[Path]) -> None:
    """Write the labels to `path`, and the table beside them as CSV. No file of `inputs` is hurt."""
    if not has_suffix(path, (".tif", ".tiff", ".zarr")):
        path = path.with_name(f"{path.name}.tif")
    table_path = path.with_name(f"{path.stem.removesuffix('.ome')}.objects.csv")

    def compute(cancel: Callable[[], bool]) -> None:
        for output in (path, table_path):
            files.check_output(output, inputs)
        labels = doc.labels
        axes, units = "TZYX"[-len(doc.shape) :], doc.image.source.get("units", ())
        lengths = dict(zip(axes, zip(doc.image.spacing, units, strict=False), strict=False))
        files.write_image(path, labels, files.FileImage.of(labels, axes, lengths))
        table = objects(labels, spacing=doc.image.spacing)
        records = [doc.record(label) for label in table["id"].tolist()]
        table.insert(1, "name", [record.name for record in records])
        table.insert(2, "status", [record.status for record in records])
        files.write_table(table_path, table)

    def command() -> None:
        doc.drop_preview()
        done = f"Wrote {path.name} and {table_path.name}."
        doc.scheduler.start(Job(compute, lambda _: doc.notice.emit(done), replaceable=False))

    doc.scheduler.queue(command, after_result=True)
