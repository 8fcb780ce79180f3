"""From what is chosen in the Measure panel to the work that gives its chart."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from napari import layers
from napari.components import ViewerModel

from ... import measure
from ...base.planes import Plane
from ...measure.chart import Chart
from ...measure.histogram import ValueHistogram, measures
from ...measure.inputs import calibration, parse_ids, parse_lengths
from ...measure.objects import objects
from ...measure.settings import MeasureSettings
from ...measure.study.charts import FIBRE_MEASURES, FibreHistogram, LayerTotals
from ...measure.survey import Survey, measurable
from ..viewer.measured import MeasuredPlace
from ..viewer.napari_layers import check_same_grid, image_of, on_one_grid
from ..viewer.workspace import Workspace

AnyChart = Chart | ValueHistogram | LayerTotals
Work = Callable[[Callable[[], bool]], AnyChart]


@dataclass(frozen=True)
class Request:
    """The controls' values. Text is as it was typed."""

    viewer: ViewerModel
    place: MeasuredPlace
    quantity: str
    image: layers.Image | None
    nuclei: layers.Layer | None
    """None if they are to be found in the image."""
    ids: str
    together: bool
    parts: str
    zones: str
    unit: Any
    settings: MeasureSettings

    def work(self) -> Work:
        """The layers are looked at now, so that the work can run on any thread."""
        tables = {"objects": self._objects, "layers": self._layers, "fibres": self._fibres}
        return tables.get(self.quantity, self._survey)()

    def _ids(self) -> list[int] | None:
        return parse_ids(self.ids) if self.ids.strip() else None

    def _survey(self) -> Work:
        place, ids = self.place, self._ids()
        spacing = place.own_geometry.for_measuring()[0]
        given: dict[str, Any] = {"spacing": spacing, "together": self.together}
        readers = {"labels": place.reader(place.layer)}
        nuclei = self.nuclei if self.quantity == "density" else None
        if isinstance(nuclei, layers.Points):
            given["nuclei"] = place.points_of(self.viewer, nuclei)
        elif self.quantity != "thickness":
            if (other := self.image if nuclei is None else nuclei) is None:
                raise ValueError("Open the image that these labels belong to.")
            check_same_grid(other, place.layer)
            readers["image" if nuclei is None else "nuclei"] = place.reader(other)
            given["channel_axis"] = -1 if getattr(other, "rgb", False) else None

        def work(cancel: Callable[[], bool]) -> Chart:
            arrays: dict[str, Any] = {name: read() for name, read in readers.items()}
            chosen = ids or measurable(arrays["labels"], spacing, cancel)
            more: Any = arrays | given | {"settings": self.settings, "cancel": cancel}
            return Chart.of(Survey(self.quantity, ids=chosen, **more))

        return work

    def _objects(self) -> Work:
        place, name = self.place, self.place.layer.name
        labels = place.of(place.layer)
        given: dict[str, Any] = {"spacing": place.own_geometry}
        if lies_under(self.image, place.layer):
            image = image_of(self.image)
            given["image"] = Plane(image.array, place.position + (None,) * image.colour)
            given["channel_axis"] = -1 if image.colour else None

        def work(cancel: Callable[[], bool]) -> ValueHistogram:
            if (table := objects(labels, cancel=cancel, **given)).empty:
                raise ValueError(f"There is no object in {name} here.")
            return ValueHistogram(table, measures(table)[0])

        return work

    def _layers(self) -> Work:
        place, name, ids = self.place, self.place.layer.name, self._ids()
        read, zones = place.reader(place.layer), parse_lengths(self.zones)
        given: Any = {"names": names_in(place.layer), "unit": self.unit, "zones": zones}
        given["centre"], geometry = "pit" if zones else None, place.own_geometry

        def work(_: Callable[[], bool]) -> LayerTotals:
            table = measure.layers(read(), geometry, **given)
            if (table := table[table["layer"].isin(ids or table["layer"])]).empty:
                raise ValueError(f"There is no such layer within {name} here.")
            return LayerTotals(table)

        return work

    def _fibres(self) -> Work:
        if len(ids := parse_ids(self.parts)) != 2:
            raise ValueError("Type the sheath's id and the inside's, such as 2 3.")
        place, (sheath, inner) = self.place, ids
        read, shape = place.reader(place.layer), place.of(place.layer).shape
        sizes, unit = calibration(place.own_geometry, self.unit, len(shape))

        def work(_: Callable[[], bool]) -> FibreHistogram:
            table = measure.fibres(read(), inner, sheath, sizes).assign(unit=unit)
            return FibreHistogram(table, FIBRE_MEASURES[0], inner, sizes, shape)

        return work


def lies_under(image: layers.Image | None, labels: layers.Layer | None) -> bool:
    return None not in (image, labels) and image is not labels and on_one_grid(image, labels)


def names_in(labels: layers.Layer) -> dict[int, str]:
    records = workspace.document.records if (workspace := Workspace.of(labels)) else {}
    return {label: record.name for label, record in records.items() if record.name}
