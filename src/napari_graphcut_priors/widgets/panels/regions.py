"""The panel that segments any image by appearance, with priors and templates."""

import weakref
from collections.abc import Callable

import numpy as np
from magicgui import widgets
from napari import layers
from napari.components import ViewerModel

from ...annotation.document.document import blank
from ...annotation.document.packing import packed, unpacked
from ...annotation.tools.regions import RegionPainter
from ...annotation.tools.regions_examples import piece_at, read_example, strokes_of
from ...base.planes import Position
from ...methods.common.prior_choices import Target
from ...methods.common.result import Patch
from ..controls.class_list import ClassPanel
from ..controls.layer_picker import layer_picker
from ..controls.parts import plain_label
from ..viewer.layer_choices import choose
from ..viewer.napari_layers import check_same_grid, finest, placement, redraw, shown_plane, to_data
from ..viewer.workspace import Workspace
from .keys import Key

_PRIORS = (
    "priors_for",
    "separate_objects",
    "match_template",
    "match_volume",
    "volume",
    "volume_tolerance",
    "match_histogram",
    "match_bin_counts",
    "match_moments",
)
_SAME_LAYER = "This panel's classes"


class RegionsPanel(ClassPanel[RegionPainter]):
    tool_class = RegionPainter
    layer_name = "Regions"

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.overlay: layers.Labels | None = None
        self._drawn: tuple[Callable[[], Workspace | None], list[Patch]] = lambda: None, []
        self.classes.setMaximumHeight(5 * self.fontMetrics().lineSpacing())
        self.source_picker = layer_picker(
            self.viewer,
            "Examples from",
            "The layer whose objects you point at for a template or a target.",
            layers.Labels,
            first=(_SAME_LAYER,),
        )
        self.examples = plain_label()
        controls = [self.form.controls[name] for name in _PRIORS]
        for control in controls:
            self._rest.remove(control)
        pointing = "the object that you point at"
        buttons = [
            (
                self.button(
                    "Use as template", f"Add {pointing}.", self.use_as_template, Key.TEMPLATE
                ),
                self.button("Use as target", f"Match {pointing}.", self.use_as_target, Key.TARGET),
            ),
            (
                self.button("Target from strokes", "Match this class's strokes.", self.use_strokes),
                self.button("Forget", "Drop the templates and the target.", self.forget),
            ),
        ]
        form = widgets.Container(widgets=[*controls, self.source_picker])
        rows = [
            widgets.Container(widgets=row, layout="horizontal", labels=False) for row in buttons
        ]
        self._priors = widgets.Container(widgets=[form, *rows], labels=False)
        for container in (form, *rows, self._priors):
            container.margins = (0, 0, 0, 0)
        self._priors.native.layout().addWidget(self.examples)
        self.priors_section = self.fold("Priors", self._priors.native)
        self.column.removeWidget(self.priors_section)
        self.column.insertWidget(self.column.indexOf(self.list_section), self.priors_section)
        self._rest.append(
            self.button("Split without strokes", "Divide the image by colour alone.", self.split)
        )
        self.start()

    def use_as_template(self) -> None:
        tool = self.tool
        self._with_example(lambda found: tool.add_template(packed([found.mask])), "template")

    def use_as_target(self) -> None:
        self._with_example(self._target_keeper(), "target")

    def use_strokes(self) -> None:
        strokes = strokes_of(self.tool, self.chosen)
        read_example(self.tool, strokes, self._plane(), self._target_keeper())

    def _target_keeper(self) -> Callable[[Target], None]:
        tool = self.tool
        return lambda found: tool.set_target(packed(found))

    def forget(self) -> None:
        self.tool.forget_examples()

    def split(self) -> None:
        self.tool.split(self._plane())

    def hint(self) -> str:
        if not self.tool.visible_strokes():
            return "Scribble on the object. Then press G and scribble on what is around it."
        return "Scribble where the result is wrong, or tick a prior. Ctrl+Z undoes."

    def refresh(self) -> None:
        super().refresh()
        choices = self.tool.choices
        try:
            text = f"Templates: {len(unpacked(choices.templates))}. "
            if choices.target:
                target = Target(*unpacked(choices.target))
                text += f"Target size: {target.mask.sum() * target.spacing.prod():.6g}."
        except ValueError as error:
            text = str(error)
        self.examples.setText(text if choices.target else text + "No target.")
        self._draw(self.tool.overlays())

    def _draw(self, patches: list[Patch]) -> None:
        """Show the aligned templates or the parts, in a layer that is only for looking at."""
        workspace, (owner, before) = self.workspace, self._drawn
        assert workspace is not None
        if owner() is workspace and list(map(id, patches)) == list(map(id, before)):
            return
        if self.overlay is not None and (
            owner() is not workspace or self.overlay not in self.viewer.layers
        ):
            if self.overlay in self.viewer.layers:
                self.viewer.layers.remove(self.overlay)
            self.overlay, before = None, []
        self._drawn = weakref.ref(workspace), patches
        if self.overlay is None and patches:
            data, ink = blank(workspace.document.shape, np.uint8), workspace.ink
            place = placement(workspace.labels)
            self.overlay = layers.Labels(data, name="Templates and parts", opacity=0.8, **place)
            self.overlay.colormap = workspace.labels.colormap
            self.overlay.editable = False
            choose(self.overlay, is_overlay=True)
            stack = self.viewer.layers
            stack.insert(
                stack.index(workspace.labels) + 1 if workspace.labels in stack else len(stack),
                self.overlay,
            )
            if ink is not None:
                self.paint_with(ink)
        if self.overlay is not None:
            for box, mask, label in [p._replace(label=0) for p in before] + patches:
                self.overlay.data[box] = np.where(mask, np.uint8(label), self.overlay.data[box])
            for box, *_ in before + patches:
                redraw(self.overlay, box)

    def _with_example(self, keep: Callable[[Target], None], noun: str) -> None:
        workspace = self.workspace
        assert workspace is not None

        def act() -> None:
            picked, cursor = self.source_picker.value, self.viewer.cursor.position
            source = picked if isinstance(picked, layers.Layer) else workspace.labels
            try:
                check_same_grid(workspace.image, source)
            except ValueError as error:
                self.say(str(error))
            else:
                self.say("")
                point = tuple(round(float(x)) for x in to_data(self.viewer, source, cursor))
                read_example(self.tool, piece_at(finest(source), point), self._plane(), keep)

        self.at_pointer(act, f"use as the {noun}")

    def _plane(self) -> Position:
        assert self.workspace is not None
        return shown_plane(self.workspace.canvas.layer)

    def _refresh_pickers(self) -> None:
        self.source_picker.reset_choices()
        super()._refresh_pickers()
