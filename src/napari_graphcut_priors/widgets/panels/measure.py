"""The panel that measures objects and layers: a plot and a table that follow the labels."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from magicgui import widgets
from napari import layers
from napari.components import ViewerModel
from qtpy.QtCore import Qt, Signal, Slot
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QFileDialog, QHBoxLayout, QWidget

from ... import measure
from ...annotation.tools.scheduler import Job, Scheduler
from ...image.geometry import Geometry
from ...io import files
from ...measure.chart import Chart, Line
from ...measure.histogram import ValueHistogram, measures
from ...measure.objects import with_records
from ...measure.settings import MeasureSettings
from ...measure.study.charts import FIBRE_MEASURES, FibreHistogram, LayerTotals
from ...measure.survey import TooManyLayers
from ..controls.column import scrolling_column
from ..controls.figure_window import show_figure
from ..controls.forms import SettingsForm
from ..controls.image_inputs import ImageInputs
from ..controls.layer_picker import layer_picker, place_loose_labels
from ..controls.parts import Connections, delayed, plain_label, report
from ..controls.plot import LinePlot, Series
from ..controls.table import TableView
from ..controls.table_options import TableOptions
from ..viewer.measured import MeasuredPlace, Overlays
from ..viewer.napari_layers import (
    geometry_of,
    on_one_grid,
    to_data,
    unwrapped,
)
from ..viewer.workspace import Workspace
from .measuring import AnyChart, Request, lies_under, names_in

_QUANTITIES = [
    ("Thickness", "thickness"),
    ("Density", "density"),
    ("Depth profile", "depth"),
    ("Layer table", "layers"),
    ("Fibres", "fibres"),
    ("Objects", "objects"),
]
_SHOW = {
    "thickness": "Show map",
    "density": "Show nuclei",
    "depth": "Show sublayers",
    "layers": "From above",
}
_ALONG = ("thickness", "density", "depth")
_UNITLESS = ("depth", "objects", "layers", "fibres")
"""Their tables need no column for the unit, or have one."""
_IN_FRONT = {"depth": ["sublayer", "mean", "std"]}
_DETECT, _MARKER = "Find in the image", "Measured here"
_EVENTS = ("data", "scale", "translate", "affine", "units", "metadata")
_PAINTING = ("set_data", "labels_update", "paint")


class MeasurePanel(QWidget):
    _woken = Signal()

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        self.viewer: ViewerModel = unwrapped(napari_viewer)
        self.chart: AnyChart | None = None
        self._place: MeasuredPlace
        self._unit, self._settings = "", MeasureSettings()
        self._overlays = Overlays(self.viewer)
        self._listening, self._watched = Connections(self), Connections(self)
        self._slider, self._quantity_was_picked = self.viewer.dims.point, False
        self.scheduler = Scheduler(lambda: None)
        self.scheduler.wake = self._woken.emit
        self.scheduler.failed.connect(self._on_failure)
        self._woken.connect(self._pump, Qt.ConnectionType.QueuedConnection)
        self._soon = delayed(self, 150, lambda: self.scheduler.queue(self._measure))
        self._later = delayed(self, 0, self._refresh_pickers)
        self._build()
        self._suggest_quantity()
        self._refresh_pickers()
        events = self.viewer.layers.events
        for emitter in (events.inserted, events.removed, events.moved, events.renamed):
            self._listening.add((emitter, self._on_layers_changed))
        self._listening.add((self.viewer.cursor.events.position, self._on_pointer))

    def _build(self) -> None:
        picker = partial(layer_picker, self.viewer)
        self.labels = picker("Labels", "The layers or the objects to measure.", layers.Labels)
        self.ids = widgets.LineEdit(label="Layers", tooltip="Ids or ranges, such as 2 or 1-4, 6.")
        self.ids.native.setPlaceholderText("all with two borders")
        self.parts = widgets.LineEdit(label="Sheath, inner", value="2 3", tooltip="Their ids.")
        self.options = TableOptions(self._on_choice)
        self.inputs = ImageInputs(self.viewer, follows=False)
        self.column = widgets.ComboBox(label="Plot", tooltip="What the histogram shows.")
        self.column.native.activated.connect(self._on_column)
        self.together = widgets.CheckBox(text="As one layer", tooltip="Measure their total.")
        self.volume = widgets.CheckBox(text="In 3D", tooltip="Not only the slice on the screen.")
        self.quantity = widgets.ComboBox(label="Measure", choices=_QUANTITIES)
        self.nuclei = picker(
            "Nuclei", "Points, or an id for each.", layers.Points, layers.Labels, first=(_DETECT,)
        )
        self.image = picker("Image", "The values to measure.", layers.Image)
        self.form = SettingsForm(MeasureSettings, self._on_settings)
        options = widgets.Container(
            widgets=[self.together, self.volume], layout="horizontal", labels=False, label=" "
        )
        chosen = [
            self.labels,
            self.quantity,
            self.ids,
            self.parts,
            options,
            self.nuclei,
            self.image,
        ]
        self._top = widgets.Container(
            widgets=[*chosen, self.options, self.column, *self.form.controls.values()]
        )
        self._top.margins = options.margins = (0, 0, 0, 0)
        self.labels.changed.connect(self._suggest_quantity)
        self.quantity.changed.connect(self._on_quantity)
        for control in chosen:
            control.changed.connect(self._on_choice)

        self.plot, self.table, self.status = LinePlot(150), TableView(), plain_label()
        self.plot.clicked.connect(self._on_plot_clicked)
        self.inputs.refused.connect(self.status.setText)
        self.table.picked.connect(self.point_out)
        self.status.setMinimumHeight(3 * self.fontMetrics().lineSpacing())
        self._show = widgets.PushButton(tooltip="Add it as a layer.")
        self._export = widgets.PushButton(text="Export CSV…", tooltip="Save the table.")
        self._show.changed.connect(self.show_layer)
        self._export.changed.connect(self._ask_to_export)
        column, buttons = scrolling_column(self), QHBoxLayout()
        for widget in (self._top.native, self.inputs, self.plot, self.status, self.table):
            column.addWidget(widget, stretch=widget in (self.plot, self.table))
        for button in (self._show, self._export):
            buttons.addWidget(button.native)
        column.addLayout(buttons)
        self.setMinimumWidth(48 * self.fontMetrics().averageCharWidth())  # controls come and go

    @property
    def busy(self) -> bool:
        return self._soon.isActive() or self.scheduler.busy

    @Slot()
    def _pump(self) -> None:
        """A slot of the widget, so that Qt drops the call once the widget is gone."""
        self.scheduler.pump()

    # Choosing

    def _on_layers_changed(self) -> None:
        self._later.start()  # layers cannot be added while napari is still adding one

    def _refresh_pickers(self) -> None:
        place_loose_labels(self.viewer)
        pickers = self.labels, self.nuclei, self.image
        before = [picker.value for picker in pickers]
        for picker in pickers:
            picker.reset_choices()
        if before[0] is not self.labels.value:
            self._suggest_quantity()
        if self.chart is None or before != [picker.value for picker in pickers]:
            self._on_choice()
        self._watch()

    def _suggest_quantity(self) -> None:
        workspace = self.labels.value is not None and Workspace.of(self.labels.value)
        if workspace and workspace.document.kind == "objects":
            self.quantity.value = "objects"

    def _on_quantity(self, quantity: str) -> None:
        self._quantity_was_picked = True
        if quantity == "objects":  # a slice of an object is seldom what is meant
            self.volume.value = True

    def _calibrated(self) -> layers.Layer | None:
        """The layer whose geometry counts: the labels or, if they have none, their image."""
        if (labels := self.labels.value) is None:
            return None
        workspace = Workspace.of(labels)
        image = workspace.image if workspace else self.image.value
        if image is None or not on_one_grid(image, labels):
            return labels
        return image if workspace or not geometry_of(labels).unit else labels

    def _on_settings(self, settings: Any) -> None:
        self._settings = settings
        self._on_choice()

    def _on_choice(self) -> None:
        quantity, labels = self.quantity.value, self.labels.value
        detects = quantity == "density" and self.nuclei.value == _DETECT
        needs_image = detects or quantity in ("depth", "objects")
        for control, shown in (
            (self.volume, labels is not None and len(self._geometry().spatial) > 2),
            (self.ids, quantity in (*_ALONG, "layers")),
            (self.together, quantity in _ALONG),
            (self._show, quantity in _ALONG or (quantity == "layers" and self.volume.value)),
            (self.column, quantity in ("objects", "fibres")),
            (self.parts, quantity == "fibres"),
            (self.options, quantity in ("layers", "fibres")),
            (self.options.zones, quantity == "layers"),
            (self.nuclei, quantity == "density"),
            (self.image, needs_image),
            (self.form.controls["smoothing"], quantity == "thickness"),
            (self.form.controls["window"], quantity == "density"),
            (self.form.controls["diameter"], detects),
            (self.form.controls["sublayers"], quantity == "depth"),
        ):
            control.visible = shown
        self._show.text = _SHOW.get(quantity, "")
        has_image = quantity == "objects" and lies_under(self.image.value, labels)
        self.inputs.show_layer(self.image.value if has_image else None, self._calibrated())
        self._watch()
        self._invalidate()

    def _watch(self) -> None:
        self._watched.clear()
        emitters = []
        for picker in (self.labels, self.nuclei, self.image):
            layer = picker.value
            unused = picker.native.isHidden() and layer is not self._calibrated()
            if not isinstance(layer, layers.Layer) or unused:
                continue
            painted = _PAINTING if isinstance(layer, layers.Labels) else ()
            emitters += [layer.events[name] for name in _EVENTS + painted]
            if painted and (workspace := Workspace.of(layer)):  # it also writes off the screen
                emitters.append(workspace.document.changed)
        self._watched.add(*((emitter, self._on_data) for emitter in emitters))

    def _on_data(self, event: Any = None) -> None:
        scrolled, self._slider = self._slider != self.viewer.dims.point, self.viewer.dims.point
        redrawn = event is not None and event.type == "set_data"
        if self.chart and redrawn and scrolled and self._here() == self._place:
            return
        self._invalidate()

    def _here(self) -> MeasuredPlace:
        return MeasuredPlace.shown(
            self.viewer, self.labels.value, self._geometry(), self.volume.value
        )

    def _geometry(self) -> Geometry:
        return geometry_of(self._calibrated())

    def _invalidate(self) -> None:
        """The old plot stays until the new one is there, but can no longer be exported."""
        self.scheduler.interrupt()
        self.chart, self._show.enabled, self._export.enabled = None, False, False
        if self.isVisible():
            self._soon.start()

    # Measuring

    def _measure(self) -> None:
        if self.labels.value is None:
            raise ValueError("Open or paint a labels layer to begin.")
        place, nuclei = self._here(), self.nuclei.value
        request = Request(
            self.viewer,
            place,
            self.quantity.value,
            image=self.image.value,
            nuclei=None if nuclei == _DETECT else nuclei,
            ids=self.ids.value,
            together=self.together.value,
            parts=self.parts.value,
            zones=self.options.zones.value,
            unit=self.options.unit.value,
            settings=self._settings,
        )
        work = request.work()
        self.status.setText("Working…")
        self.scheduler.start(Job(work, partial(self._on_measured, place)))

    def _on_measured(self, place: MeasuredPlace, chart: AnyChart) -> None:
        if isinstance(chart, ValueHistogram):
            fibres = isinstance(chart, FibreHistogram)
            with self.column.changed.blocked():
                self.column.choices = FIBRE_MEASURES if fibres else measures(chart.table)
            chart = replace(chart, column=self.column.value)
            if not fibres and (workspace := Workspace.of(place.layer)):
                chart = replace(chart, table=with_records(chart.table, workspace.document.record))
        unit = place.own_geometry.for_measuring()[1] if isinstance(chart, Chart) else ""
        self._present(chart, place, unit)

    def _on_column(self) -> None:
        if isinstance(self.chart, ValueHistogram):
            self._present(replace(self.chart, column=self.column.value), self._place, "")

    def _present(self, chart: AnyChart, place: MeasuredPlace, unit: str) -> None:
        self.chart, self._place, self._unit = chart, place, unit
        quantity = self.quantity.value
        if isinstance(chart, ValueHistogram):
            titles, summary, front = chart.titles(), chart.summary(), ["id", chart.column]
        elif isinstance(chart, LayerTotals):
            titles, summary, front = chart.titles(), "", ["name", "thickness", "zone"]
        else:
            titles, summary = chart.titles(unit), chart.summary(unit)
            front = ["layer", *_IN_FRONT.get(quantity, [quantity])]
        self.plot.plot([_series(line, place.layer) for line in chart.lines], *titles)
        self.plot.set_cursor(None)
        self.table.show_table(chart.table, front)
        self.status.setText(summary and f"{summary} Click the plot to see where.")
        self._show.enabled = self._export.enabled = True
        self._overlays.remove(_MARKER)
        if quantity == "depth" and self._overlays.get("Sublayers") is not None:
            self.show_layer()

    def _on_failure(self, error: Exception) -> None:
        if isinstance(error, TooManyLayers) and not self._quantity_was_picked:
            self.quantity.value = "objects"
            return
        if self.chart is None:
            self.plot.plot([])
            self.table.show_table(None)
            self._overlays.remove(_MARKER)
        report(error, self.status.setText)

    # Between the plot and the image

    def _on_pointer(self) -> None:
        world = self.viewer.cursor.position
        chart = self.chart
        if isinstance(chart, Chart) and self.isVisible() and len(world) >= self._place.layer.ndim:
            row = chart.row_near(to_data(self.viewer, self._place.layer, world)[self._place.axes])
            self.plot.set_cursor(None if row is None else chart.x[row])

    def _on_plot_clicked(self, x: float) -> None:
        if isinstance(self.chart, Chart):
            self.point_out(self.chart.row_at(x))
        elif isinstance(self.chart, ValueHistogram) and (rows := self.chart.rows_at(x)):
            shown = self.table.currentIndex().row()
            at = (rows.index(shown) + 1) % len(rows) if shown in rows else 0
            self.point_out(rows[at])
            self.status.setText(f"{at + 1} of {len(rows)} in this bar. Click again for the next.")

    def point_out(self, row: int) -> None:
        """Show a row in the plot, the table and the image."""
        if (chart := self.chart) is None:
            return
        if isinstance(chart, ValueHistogram):
            self._overlays.frame(_MARKER, self._place, *chart.object_at(row))
        elif isinstance(chart, LayerTotals):
            self._overlays.remove(_MARKER)
        elif chart.survey.quantity == "depth":
            if self._overlays.get("Sublayers") is None:
                self.show_layer()
            layer = self._overlays.get("Sublayers")
            layer.selected_label = row % len(chart.lines[0].x) + 1
            layer.show_selected_label = True
        else:
            self._overlays.mark(_MARKER, self._place, chart.crossings(row))
        self.plot.set_cursor(chart.x[row])
        self.table.selectRow(row)

    def show_layer(self) -> None:
        if isinstance(chart := self.chart, LayerTotals):
            self.scheduler.queue(partial(self._show_from_above, self._place, chart))
        elif isinstance(chart, Chart):
            survey, place = chart.survey, self._place
            compute = (lambda: survey.points) if survey.quantity == "density" else survey.map
            job = Job(lambda _: compute(), lambda x: self._overlays.show(survey.quantity, place, x))
            if survey.quantity == "depth":  # already computed
                job.apply(compute())
            else:
                self.scheduler.queue(lambda: self.scheduler.start(job))

    def _show_from_above(self, place: MeasuredPlace, chart: LayerTotals) -> None:
        """Of the layers in the table together."""
        read, ids = place.reader(place.layer), chart.table["layer"].unique().tolist()
        draw = partial(
            measure.plot_from_above,
            layer=ids,
            spacing=place.own_geometry,
            names=names_in(place.layer),
            unit=self.options.unit.value,
        )

        def show(figure: Any) -> None:
            self.figure = show_figure(self, "Thickness from above", figure)

        self.scheduler.start(Job(lambda _: draw(read()), show))

    def _ask_to_export(self) -> None:
        dialog = QFileDialog(self, "Export the table", filter="CSV (*.csv)")
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix("csv")  # before it asks whether to replace a file
        if dialog.exec():
            self.scheduler.queue(
                lambda: self.export(Path(dialog.selectedFiles()[0])), after_result=True
            )

    def export(self, path: Path) -> None:
        if self.chart is None:
            raise ValueError("The labels have changed. Export once the new table is there.")
        files.check_output(path, [Path(x.source.path) for x in self.viewer.layers if x.source.path])
        units = {} if self.quantity.value in _UNITLESS else {"unit": self._unit}
        table = self.chart.table.assign(**units, labels=self._place.layer.name)
        if isinstance(self.chart, Chart) and (names := names_in(self._place.layer)):
            table = table.assign(
                name=table["layer"].astype(str).map({str(k): v for k, v in names.items()})
            )
        done = f"Wrote {len(table):,} rows to {path}."
        job = Job(
            lambda _: files.write_table(path, table), lambda _: self.status.setText(done), False
        )
        self.scheduler.start(job)

    def showEvent(self, event: Any) -> None:
        if self.chart is None:
            self._soon.start()
        super().showEvent(event)


def _series(line: Line, labels: Any) -> Series:
    """A layer's line has the layer's name and colour."""
    if not line.name.isdecimal() or not (label := int(line.name)):
        return Series(*line)
    colour = QColor.fromRgbF(*map(float, labels.get_color(label)[:3])).name()
    return Series(*line._replace(name=names_in(labels).get(label, line.name)), colour=colour)
