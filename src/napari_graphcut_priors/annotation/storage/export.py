"""An annotation's labels and object list, as files for other programs."""

from collections.abc import Callable
from pathlib import Path

from ...io import files
from ...io.formats import has_suffix
from ...io.writing import IMAGE_OUTPUTS
from ...measure.objects import objects
from ..document.document import Document
from ..tools.scheduler import Job


def export(doc: Document, path: Path, inputs: list[Path]) -> None:
    """Write the labels to `path`, and the table beside them as CSV. No file of `inputs` is hurt."""
    if not has_suffix(path, IMAGE_OUTPUTS):
        path = path.with_name(f"{path.name}.tif")
    table_path = path.with_name(f"{path.stem.removesuffix('.ome')}.objects.csv")

    def compute(cancel: Callable[[], bool]) -> None:
        for output in (path, table_path):
            files.check_output(output, inputs)
        labels = doc.labels
        files.write_image(path, labels, doc.image.geometry)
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
