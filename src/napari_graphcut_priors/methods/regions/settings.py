"""The settings of `segment_regions`, `segment_shapes` and their panel."""

from typing import Any, Literal

from pydantic import Field

from ..common.prior_choices import PriorChoices
from ..common.settings import Positive, Settings


class _Outlines(Settings):
    smoothness: float = Field(
        default=1.0,
        ge=0,
        le=100,
        title="Smoothness",
        description="Raise it for shorter outlines, and lower it to keep thin parts.",
    )
    separate_objects: bool = Field(
        default=False,
        title="An id for each object",
        description="Number the objects of each class, and leave the background 0. Priors then "
        "apply to each object. With a template, each stroke is one object.",
    )


class RegionsSettings(_Outlines):
    model: Literal["histogram", "mixture", "gaussian", "mean", "plane"] = Field(
        default="histogram",
        title="Appearance",
        description="What a class looks like: any colours, a few, one, one with the same spread "
        "for all classes (Chan-Vese), or one under shading.",
    )
    nearness: float = Field(
        default=1.0,
        ge=0,
        le=100,
        title="Stay near strokes",
        description="How much a pixel prefers the strokes that it reaches across fewest edges. "
        "At 0, only appearance counts.",
    )
    connected: bool = Field(
        default=True,
        title="Only pieces with a stroke",
        description="Drop the pieces of a class that hold none of its marks. The class that "
        "surrounds the others keeps all of its pieces.",
    )
    balloon: float = Field(
        default=0.0,
        ge=-10,
        le=10,
        title="Inflate first class",
        description="A reward for each pixel of the class with the lowest id.",
    )
    sub_models: bool = Field(
        default=False,
        title="Split classes into parts",
        description="Let each class consist of as many one-coloured parts as it needs.",
    )
    label_cost: Positive = Field(
        default=1.0,
        le=1000,
        title="Cost of a part",
        description="Raise it for fewer parts.",
    )
    shading: bool = Field(
        default=False,
        title="Parts may be shaded",
        description="Also offer parts whose colour changes linearly.",
    )
    inner_borders: float = Field(
        default=0.3,
        ge=0,
        le=1,
        description="The cost of a border between parts, as a share of one between classes.",
    )
    refits: int = Field(
        default=4,
        ge=0,
        le=20,
        description="How often the appearance is learned again from the result.",
    )
    working_pixels: int | None = Field(
        default=None,
        ge=16,
        description="Larger images are cut at this size first, and then in a band at their own. "
        "Default: 24,000 in 2D and 100,000 in 3D; 12 times that if pieces need no mark.",
    )

    def unused(self, seeded: bool = True) -> dict[str, str]:
        if seeded:
            parts = () if self.sub_models else ("label_cost", "shading", "inner_borders")
            return dict.fromkeys(parts, "sub_models")
        names = ["nearness", "connected", "balloon", "refits", "inner_borders", "separate_objects"]
        return dict.fromkeys(names + ["model"] * (self.model not in ("gaussian", "plane")), "seeds")


class ShapesSettings(_Outlines):
    shape_weight: float = Field(
        default=3.0,
        ge=0,
        le=100,
        title="Strength of template",
        description="The cost of a pixel that departs from the template, where a pixel of the "
        "wrong colour costs 1. Above 1, a template fills in what is hidden.",
    )
    shape_sigma: Positive | None = Field(
        default=None,
        description="σ_s of Vu (2008): the shape distance at which a template loses its hold. "
        "Chosen from the templates and their fit if not given.",
    )
    tolerance: float | None = Field(
        default=None,
        ge=0,
        description="How far the outline may leave the template at little cost, in the units of "
        "the spacing. Measured from the fit if not given.",
    )
    mirror: bool = Field(default=True, description="Whether an object may be a mirror image.")
    alignment: Literal["edges", "moments"] = Field(
        default="edges",
        description="'moments' aligns templates by moments alone, as Vu (2008) does. 'edges' "
        "goes on to fit them to the image, which occlusion misleads less.",
    )
    iterations: int = Field(
        default=12, ge=1, le=200, description="The most rounds of aligning and cutting."
    )


class RegionsChoices(PriorChoices, ShapesSettings, RegionsSettings):
    """Everything that the Regions panel saves besides its strokes."""

    match_template: bool = Field(
        default=False,
        title="Template",
        description="Outline each object as a stretched and turned copy of a template.",
    )
    priors_for: Literal["the first class", "all but the last class", "all classes"] = Field(
        default="the first class",
        title="Priors apply to",
        description="With a template, or an id for each object, these classes "
        "are objects and the others are background.",
    )
    in_3d: bool = Field(
        default=False,
        title="Cut a stack in 3D",
        description="Let the strokes on all slices decide the whole volume.",
    )
    target: str = Field(default="", description="The priors' example object, packed.")
    templates: str = Field(default="", description="The templates' masks, packed.")

    def unused(self, seeded: bool = True) -> dict[str, str]:
        """The parts' settings always count here, for *Split without strokes*."""
        own, other = (ShapesSettings, RegionsSettings)[:: 1 if self.match_template else -1]
        needed = "no template" if self.match_template else "a template"
        idle = other.model_fields.keys() - own.model_fields.keys()
        return dict.fromkeys(idle, needed) | PriorChoices.unused(self)

    def arguments(self, kind: type[Settings], **context: bool) -> dict[str, Any]:
        """Those that are in effect in the function that takes `kind`."""
        own = kind(**self.model_dump(include=set(kind.model_fields)))
        return own.model_dump(exclude=set(own.unused(**context)))
