"""The images of a study, and the folder beside them that holds its results.

Nothing here is thread-safe: one worker does all the writing.
"""

import hashlib
import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from ...base.control import Cancel, Progress
from ...image.geometry import Geometry
from ...io import files
from ...io.formats import stem
from ...measure.inputs import Table
from ...methods.layers.api import UnlikeExamples, segment_layers
from ...methods.layers.learnt.api import learn_layers
from ...methods.layers.learnt.model import LayersModel
from ...methods.layers.learnt.segment import FLAGGED_BELOW
from ...methods.layers.settings import LayersSettings
from .tables import Columns, layer_rows, study_table, write_comparison

_MOST_EXAMPLES = 30


class Plan(BaseModel, frozen=True):
    """What holds for all images. This and `Entry` are in users' files."""

    names: dict[int, str] = {}
    settings: LayersSettings = LayersSettings()
    geometry: dict[str, Any] | None = None
    """Of the first image. Files without a pixel size take its."""
    unit: str | None = None
    zones: tuple[float, ...] = ()
    groups: dict[str, str] = {}
    model: str = ""
    """A hash of the model's file."""

    @property
    def measuring(self) -> str:
        return self.model_dump_json(include={"names", "geometry", "unit", "zones"})


class Entry(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    checked: bool = False
    """The user has seen it, so no model replaces its labels."""
    flagged: bool = False
    """It neither teaches nor is compared."""
    confidence: float = 1.0
    borders: dict[int, float] = {}
    """By id, the confidence in the layer's outer border."""
    fault: str = ""
    rows: Columns = {}
    model: str = ""
    measuring: str = ""
    """With `model`: the plan that it came from."""


class Study:
    def __init__(self, folder: Path) -> None:
        self.folder = folder = folder.resolve()
        self.results = folder.with_name(f"{folder.name}-layers")
        self.images = files.listed(folder)
        stems = [stem(image) for image in self.images]
        if not stems or len(set(stems)) < len(stems):
            raise ValueError(
                f"{folder} must hold images whose names differ by more than the ending."
            )
        self.plan = Plan()
        self.entries: dict[Path, Entry] = {}
        self.model: LayersModel | None = None
        if (self.results / "study.json").exists():
            self._resume()
        elif self.results.exists() and any(self.results.iterdir()):
            raise ValueError(f"{self.results} holds other files. Move or rename it.")

    def _resume(self) -> None:
        try:
            self.plan = Plan.model_validate_json((self.results / "study.json").read_bytes())
            for image in self.images:
                if (note := self.path(image, ".json")).exists() and self.path(image).exists():
                    self.entries[image] = Entry.model_validate_json(note.read_bytes())
        except ValidationError as error:
            raise ValueError(f"{self.results} is damaged. Restore a copy, or move it.") from error
        if self.plan.model:
            self.model = LayersModel.load(self.results / "model.npz")

    def path(self, image: Path, ending: str = ".tif") -> Path:
        """Of an image's labels, of its entry, or of its annotation."""
        folder = {".tif": "labels", ".json": ".entries", ".graphcut": "annotations"}[ending]
        (self.results / folder).mkdir(parents=True, exist_ok=True)
        return self.results / folder / f"{stem(image)}{ending}"

    def read(self, image: Path) -> files.FileImage:
        opened = files.open_image(image)
        if self.plan.geometry and not opened.unit:
            first = Geometry.from_json(self.plan.geometry)
            if len(first.axes) == len(opened.grid):
                return replace(opened, geometry=opened.geometry.sized_as(first))
        return opened

    def labels(self, image: Path) -> np.ndarray:
        return np.array(files.open_labels(self.path(image), like=self.read(image)).array[...])

    def change(self, **changes: Any) -> None:
        self.plan = Plan(**dict(self.plan) | changes)
        self.results.mkdir(exist_ok=True)
        with files.replacing(self.results / "study.json") as partial:
            partial.write_text(self.plan.model_dump_json(), "utf-8")

    def outdated(self) -> list[Path]:
        """The images that are yet to be divided or measured."""
        return [image for image in self.images if self.model and not self._is_current(image)]

    def by_doubt(self) -> list[Path]:
        """The images that are divided and not yet checked, the most doubtful first."""
        waiting = {i: e for i, e in self.entries.copy().items() if not (e.checked or e.fault)}
        return sorted(waiting, key=lambda image: waiting[image].confidence)

    def update(self, image: Path, cancel: Cancel = None) -> None:
        """Divide and measure one image, as far as that is outdated. A fault goes into its entry."""
        entry = self.entries.get(image, Entry())
        try:
            if entry.checked or (entry.model == self.plan.model and not entry.fault):
                self._record(image, entry, self.labels(image), write=False)
                return
            opened = self.read(image)
            warnings.filterwarnings("ignore", category=UnlikeExamples, module=re.escape(__name__))
            result = segment_layers(
                opened.array,
                None,
                model=self.model,
                spacing=opened.converted("µm").spacing,
                channel_axis=opened.channel_axis,
                cancel=cancel,
                **self._rules(),
            )
            sure = result.lowest_confidence
            borders = {
                k: min(by_slice.values()) for k, by_slice in [*result.confidence.items()][1:]
            }
            entry = Entry(confidence=sure, flagged=sure < FLAGGED_BELOW, borders=borders)
            self._record(image, entry, result.labels)
        except (ValueError, OSError) as error:
            entry = self.entries.get(image, entry)
            self._note(image, entry.model_copy(update={"fault": str(error), "rows": {}}))

    def keep(self, image: Path, labels: np.ndarray, flagged: bool) -> None:
        """The labels as the user has left them."""
        sure = self.entries.get(image, Entry()).confidence
        self._record(image, Entry(checked=True, flagged=flagged, confidence=sure), labels)

    def learn(self, progress: Progress = None, cancel: Cancel = None) -> int:
        """From the checked images, the most doubtful first. Returns their number."""
        taught = [i for i, entry in self.entries.items() if entry.checked and not entry.flagged]
        taught = sorted(taught, key=lambda i: self.entries[i].confidence)[:_MOST_EXAMPLES]
        if not taught:
            raise ValueError("No image is finished yet. Divide one of the folder's images first.")
        opened = [self.read(image).converted("µm") for image in taught]
        spacings: Any = [image.spacing for image in opened]
        labels = [self.labels(image) for image in taught]
        present = {label for one in labels for label in np.unique(one).tolist()}
        model = learn_layers(
            [image.array for image in opened],
            labels,
            names={label: name for label, name in self.plan.names.items() if label in present},
            spacing=spacings if all(spacings) else None,
            channel_axis=opened[0].channel_axis,
            progress=progress,
            cancel=cancel,
        )
        model.save(self.results / "model.npz")
        self.model = model
        self.change(model=hashlib.sha256((self.results / "model.npz").read_bytes()).hexdigest())
        return len(taught)

    def table(self) -> Table:
        entries, shown = self.entries.copy(), {"rows", "confidence", "flagged", "checked"}
        measured = [image for image in self.images if image in entries and entries[image].rows]
        rows = [{"file": i.name} | entries[i].model_dump(include=shown) for i in measured]
        return study_table(rows, self.plan.groups)

    def summary(self) -> str:
        entries = self.entries.copy()
        checked, flagged = (
            sum(getattr(e, name) for e in entries.values()) for name in ("checked", "flagged")
        )
        faults = [f" {image.name} failed: {e.fault}" for image, e in entries.items() if e.fault]
        more = f" So did {len(faults) - 1} more." * (len(faults) > 1)
        return (
            (
                f"{len(entries) - len(faults)} of {len(self.images)} images are divided, {checked} "
                f"checked and {flagged} left out. Results are in {self.results.name}."
            )
            + "".join(faults[:1])
            + more
        )

    def write_tables(self) -> Table:
        files.write_table(self.results / "layers.csv", table := self.table())
        if self.plan.groups and len(table):
            write_comparison(self.results, table)
        return table

    def _rules(self) -> dict[str, Any]:
        """The settings that a model obeys. It brings its own stacking."""
        assert self.model is not None
        summary = self.model.summary
        settings = self.plan.settings.among(summary.ids)
        settings = settings.model_copy(update={"stacked_along": summary.stacked_along})
        unused = settings.unused_by_model().keys() | {"stacked_along"}
        return {name: value for name, value in settings.in_effect().items() if name not in unused}

    def _is_current(self, image: Path) -> bool:
        entry, plan = self.entries.get(image), self.plan
        return entry is not None and (entry.model, entry.measuring) == (plan.model, plan.measuring)

    def _record(self, image: Path, entry: Entry, labels: np.ndarray, write: bool = True) -> None:
        opened, plan = self.read(image), self.plan
        if write:
            self._note(image, entry.model_copy(update={"rows": {}}), current=False)
            files.write_image(self.path(image), labels, opened)
        zones = {"zones": plan.zones, "centre": "pit"} if plan.zones else {}
        rows = layer_rows(labels, opened, plan.names, unit=plan.unit, **zones)
        self._note(image, entry.model_copy(update={"rows": rows, "fault": ""}))

    def _note(self, image: Path, entry: Entry, current: bool = True) -> None:
        if current:
            entry = entry.model_copy(
                update={"model": self.plan.model, "measuring": self.plan.measuring}
            )
        with files.replacing(self.path(image, ".json")) as partial:
            partial.write_text(entry.model_dump_json(), "utf-8")
        self.entries[image] = entry
