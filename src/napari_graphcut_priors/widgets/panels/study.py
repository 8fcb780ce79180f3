"""The part of the layers panel that walks through a folder of images."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from magicgui import widgets
from napari import layers
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QFileDialog, QProgressBar, QScrollArea, QVBoxLayout, QWidget

from ... import measure
from ...annotation.document.document import Document
from ...annotation.study.folder import Study
from ...annotation.study.runner import StudyRunner
from ...annotation.study.tables import read_groups
from ...annotation.tools.layering import LayerPainter
from ...image.geometry import Geometry
from ...measure.inputs import parse_lengths
from ..controls.figure_window import show_figure
from ..controls.file_bar import open_file
from ..controls.parts import Connections, delayed, plain_label, report, side_by_side
from ..controls.table import TableView
from ..controls.table_options import TableOptions
from ..viewer.calibration import calibrate, layer_arguments
from ..viewer.napari_layers import geometry_of, image_of
from ..viewer.workspace import Workspace
from .keys import Key
from .panel import Panel

_RECORD_MILLISECONDS, _LAYOUT_MILLISECONDS = 700, 100


class StudyWalk(QWidget):
    _woken = Signal()

    def __init__(self, panel: Panel[LayerPainter]) -> None:
        super().__init__()
        self._panel = panel
        self.runner: StudyRunner | None = None
        self._image: Path | None = None
        """The study's image that `_workspace` shows."""
        self._workspace: Workspace | None = None
        self._opened: list[layers.Layer] = []
        self._of_image = Connections(self)
        self._soon = delayed(self, _RECORD_MILLISECONDS, self._keep)
        self._reveal = delayed(self, _LAYOUT_MILLISECONDS, self._scroll_into_view)
        self._woken.connect(self._pump, Qt.ConnectionType.QueuedConnection)

        start = widgets.PushButton(
            text="Folder…",
            tooltip="Learn this image's layers and divide its folder, or go on with a study.",
        )
        start.changed.connect(self._ask_for_folder)
        self._controls = [
            panel.button(
                "Next image",
                "Keep this one, and open the most doubtful.",
                self.next_image,
                Key.NEXT_IMAGE,
            ),
            panel.button(
                "Learn again", "From all checked images. The others are divided anew.", self.learn
            ),
            panel.button(
                "Groups…",
                "Compare groups, from a CSV with the columns file and group.",
                self._ask_for_groups,
            ),
            panel.button("Plot", "Show the groups' means, to save as a figure.", self.plot),
        ]
        self.left_out = widgets.CheckBox(
            text="Leave this image out", tooltip="It then neither teaches nor is compared."
        )
        self.left_out.native.clicked.connect(lambda: self._keep())
        self.options = TableOptions(self._on_options)
        self.status, self.table, self._bar = plain_label(), TableView(), QProgressBar()
        self.table.setToolTip("Double-click a row to open its image.")
        self.table.doubleClicked.connect(lambda index: self._open_row(index.row()))
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addLayout(side_by_side(start, *self._controls[:2]))
        column.addLayout(side_by_side(self.left_out, *self._controls[2:]))
        for part in (self.status, self._bar, self.options.native, self.table):
            column.addWidget(part)
        self._refresh()

    @property
    def busy(self) -> bool:
        return self._soon.isActive() or (self.runner is not None and self.runner.scheduler.busy)

    def start(self, folder: Path) -> None:
        """Go on with the study of `folder`, or begin it with the image in the panel."""
        self._leave()
        if self.runner is not None:
            self.runner.finish()
        study, workspace = Study(folder), self._panel.workspace
        source = workspace and workspace.document.image.source.get("path")
        first = next((path for path in study.images if source and path == Path(source)), None)
        if study.model is None and not (workspace and first and np.any(workspace.document.labels)):
            raise ValueError(f"Open one of the images in {folder.name}, and divide it first.")
        self.runner = runner = StudyRunner(study)
        runner.scheduler.wake = self._woken.emit
        runner.scheduler.failed.connect(lambda error: report(error, self._panel.say))
        runner.scheduler.progressed.connect(self._on_progress)
        runner.scheduler.busy_changed.connect(self._refresh)
        runner.changed.connect(self._refresh)
        self._reveal.start()
        self.options.show_values(study.plan.unit, study.plan.zones)
        if study.model is None and workspace and first:
            if (geometry := workspace.document.image.geometry).unit:
                study.change(geometry=geometry.to_json())
            self._watch(first, workspace, flagged=False)
            self.learn()
        else:
            runner.ask(lambda: None)

    def learn(self) -> None:
        runner = self._started()
        self._keep()
        runner.learn(
            lambda count: self._panel.say(f"Learnt from {count} image{'s' * (count > 1)}.")
        )

    def next_image(self) -> None:
        runner = self._started()
        self._keep()
        runner.ask(
            runner.study.by_doubt,
            lambda waiting: self._show(waiting[0]) if waiting else self._none_left(),
        )

    def set_groups(self, path: Path) -> None:
        study = (runner := self._started()).study
        runner.ask(partial(study.change, groups=read_groups(path, study.images)))

    def plot(self) -> None:
        table = self._started().study.table()
        groups = table if "group" in table else table.assign(group="all")
        self.figure = show_figure(self, "Group means", measure.plot_groups(groups))

    def _started(self) -> StudyRunner:
        if self.runner is None:
            raise ValueError("Divide one image, then choose its folder under Study.")
        return self.runner

    def _none_left(self) -> None:
        more = self._started().study.outdated()
        self._panel.say("The next image is not divided yet." if more else "Every image is checked.")

    # The image in the panel

    def _show(self, image: Path) -> None:
        study = (runner := self._started()).study
        runner.ask(
            lambda: (study.read(image).geometry, study.labels(image)),
            lambda found: self._present(image, *found),
        )

    def _present(self, image: Path, geometry: Geometry, labels: np.ndarray) -> None:
        panel, study = self._panel, self._started().study
        before = self._workspace
        to_scale = before is None or before.document.image.source.get("to scale", True)
        # In the units of the layers that are still there, or napari would warn of a mix.
        drawn = geometry if to_scale else Geometry.plain(geometry.axes)
        opened = open_file(panel.viewer, image, units=layer_arguments(drawn)["units"])
        layer = next(
            (
                x
                for x in opened
                if isinstance(x, layers.Image) and image_of(x).shape == labels.shape
            ),
            None,
        )
        if layer is None:
            raise ValueError(f"{image.name} did not open as an image of its labels' shape.")
        if geometry.unit:
            calibrate(panel.viewer, layer, geometry_of(layer).sized_as(geometry), to_scale)
        workspace = Workspace(panel.viewer, layer, Document(image_of(layer), labels))
        self._leave()
        panel.adopt(workspace)
        panel.tool.take_over(tuple(study.plan.names.items()), study.plan.settings)
        for old in [*self._opened, *((before.labels, before.image) if before else ())]:
            if old in panel.viewer.layers:
                panel.viewer.layers.remove(old)
        self._opened, workspace.labels.name = opened, panel.layer_name
        panel.viewer.reset_view()
        entry = study.entries[image]
        self._watch(image, workspace, entry.flagged)
        unlike = " It is unlike the examples." * (entry.flagged and not entry.checked)
        panel.say(
            f"{image.name} has confidence {entry.confidence:.2f}.{unlike}"
            + self._weakest(entry.borders)
        )

    def _weakest(self, borders: dict[int, float]) -> str:
        names = self._started().study.plan.names
        weakest = min(borders, key=borders.__getitem__, default=None)
        return "" if weakest is None else f" Look at where {names.get(weakest, weakest)} begins."

    def _watch(self, image: Path, workspace: Workspace, flagged: bool) -> None:
        self._image, self._workspace, self.left_out.value = image, workspace, flagged
        self._of_image.add(
            (workspace.document.pixels_changed, self._on_corrected),
            (workspace.closed, self._on_closed),
        )

    def _on_corrected(self) -> None:
        assert self.runner is not None
        entry = self.runner.study.entries.get(self._image or Path())
        if entry is not None and not entry.checked:
            self.left_out.value = False
        self._soon.start()

    def _keep(self) -> None:
        """Record the image as checked, once its strokes have their results."""
        self._soon.stop()
        if self.runner is None or self._image is None or self._workspace is None:
            return
        doc, study = self._workspace.document, self.runner.study
        doc.scheduler.wait(seconds=0.05)
        if doc.scheduler.busy:
            self._soon.start()
        tool, labels = self._workspace.tool_of(LayerPainter), doc.committed()
        names = dict(enumerate(tool.names, 1))
        if len(names) >= len(study.plan.names):
            self.runner.ask(partial(study.change, names=names, settings=tool.settings))
        kept = np.array(labels[tuple(slice(0, size) for size in labels.shape)])
        self.runner.ask(partial(study.keep, self._image, kept, self.left_out.value))

    def _leave(self) -> None:
        """Its strokes stay in an annotation of its own."""
        if self.runner is not None and self._image is not None and self._workspace is not None:
            self._workspace.document.scheduler.wait()
            if self._soon.isActive():
                self._keep()
            saving = self._workspace.save_controller
            if saving.unsaved:
                saving.save(
                    saving.path or self.runner.study.path(self._image, ".graphcut"),
                    replace=saving.path is None,
                )
        self._of_image.clear()
        self._image = self._workspace = None

    def _on_closed(self) -> None:
        pending = self._soon.isActive()
        if self.runner is not None and self._workspace is not None:
            if pending or self._workspace.document.scheduler.busy:
                self._workspace.document.scheduler.wait()
                self._keep()
            self.runner.finish()
            self.runner.paused = False
        self._image = self._workspace = None

    # Events

    def _guarded(self, action: Callable[[], None]) -> None:
        try:
            action()
        except (ValueError, OSError) as error:
            self._panel.say(str(error))

    def _ask_for_folder(self) -> None:
        workspace = self._panel.workspace
        beside = Path(workspace.document.image.source.get("path") or "").parent if workspace else ""
        if name := QFileDialog.getExistingDirectory(self, "The folder of images", str(beside)):
            self._guarded(lambda: self.start(Path(name)))

    def _ask_for_groups(self) -> None:
        if name := QFileDialog.getOpenFileName(self, "The groups", filter="CSV (*.csv)")[0]:
            self._guarded(lambda: self.set_groups(Path(name)))

    def _on_options(self) -> None:
        def change() -> None:
            runner = self._started()
            zones = parse_lengths(self.options.zones.value)
            runner.ask(partial(runner.study.change, unit=self.options.unit.value, zones=zones))

        self._guarded(change)

    def _open_row(self, row: int) -> None:
        runner = self._started()
        if runner.table is not None:
            self._show(runner.study.folder / runner.table["file"].iat[row])

    def _pump(self) -> None:
        if self.runner is not None:
            self.runner.scheduler.pump()

    def _scroll_into_view(self) -> None:
        """On a small screen, the progress and the table lie below the panel's fold."""
        for area in self._panel.findChildren(QScrollArea):
            if area.isAncestorOf(self):
                area.ensureWidgetVisible(self.table, 0, 0)

    def _on_progress(self, done: int, total: int) -> None:
        self._bar.setRange(0, total)
        self._bar.setValue(done)

    def _refresh(self) -> None:
        runner = self.runner
        for control in (*self._controls, self.left_out, self.options):
            control.enabled = runner is not None
        self._bar.setVisible(runner is not None and runner.scheduler.busy)
        self.table.setVisible(runner is not None)
        if runner is None:
            self.status.setText("Divide one image of a folder, then choose that folder.")
            return
        self.status.setText(runner.study.summary())
        self.table.show_table(
            runner.table,
            ["file", "name", "zone", "thickness"]
            if runner.table is not None and len(runner.table)
            else [],
        )
