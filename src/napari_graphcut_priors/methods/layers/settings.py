"""The settings of `segment_layers`."""

import itertools
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from ..common.settings import Positive, Settings

# Forms and commands have their own controls for what is set per layer.
PerLayer = SkipJsonSchema[dict[int, Positive]]


class LayersSettings(Settings):
    stacked_along: int | None = Field(
        default=None,
        description="The axis along which the layers follow each other, in either direction.",
    )
    smoothness: float = Field(
        default=1.0,
        ge=0,
        le=100,
        title="Smoothness",
        description="Raise it if borders are ragged, and lower it if they cut corners.",
    )
    min_thickness: PerLayer = Field(
        default={}, description="By id, in the units of the spacing, measured across the layer."
    )
    max_thickness: PerLayer = Field(
        default={},
        description="By id, in the units of the spacing: along `stacked_along`, or else as the "
        "distance to the layers within.",
    )
    parents: SkipJsonSchema[dict[int, int]] = Field(
        default={}, description="By id, the lower id around it. Default: the one before it."
    )
    stiffness: Positive | None = Field(
        default=None,
        title="Thickness price",
        description="Turns the thickness limits into springs, at this price per pixel beyond "
        "them. If not given, they always hold.",
    )
    adjacency: Literal["auto", "strict", "soft", "free"] = Field(
        default="auto",
        title="Skipping a layer",
        description="'strict' forbids it, 'soft' charges for it, and 'free' lets layers vanish. "
        "'auto' is free for stacked layers and strict for others.",
    )
    skip_price: float = Field(
        default=1.0,
        ge=0,
        le=1000,
        title="Skip price",
        description="If soft: the price per pair of neighbours and layer missing between them.",
    )
    features: Literal["auto", "colour", "texture", "both"] = Field(
        default="auto",
        title="Tell layers apart by",
        description="'colour' is grey, Luv or all channels. 'auto' adds texture if it predicts "
        "the strokes much better.",
    )
    nearness: Annotated[float, Field(ge=0, le=100)] | None = Field(
        default=None,
        title="Nearness",
        description="How much a layer prefers to be near its strokes; about 1 is firm. If not "
        "given, it grows as the layers look alike.",
    )
    objects: Literal["auto", "marked", "all"] = Field(
        default="auto",
        title="Objects to find",
        description="Unless stacked: only those with a stroke, or all that look alike. 'auto' "
        "finds all once strokes lie in two objects.",
    )
    cliques: float = Field(
        default=0.0,
        ge=0,
        le=100,
        title="Keep superpixels whole",
        description="The price per pixel of splitting a superpixel.",
    )
    clique_size: int = Field(default=10, ge=2, description="A superpixel's width in pixels.")
    extent: Literal["auto", "slice", "volume"] = Field(
        default="auto",
        title="In a stack, cut",
        description="Each marked slice alone, to be carried to the others, or the whole volume. "
        "'auto' is the slice in the panel, and the volume elsewhere.",
    )
    exact: bool = Field(
        default=False,
        title="Exact",
        description="Cut the whole graph, and not only bands around a coarser result. Slow.",
    )
    neighbours: Literal[4, 8, 16, 6, 18, 26] | None = Field(
        default=None,
        description="Of a pixel: 4, 8 (default) or 16 in 2D; 6 (default), 18 or 26 in 3D.",
    )
    energy: Literal["fitted", "thesis"] = Field(
        default="fitted",
        description="'thesis' has only the two terms of Vu (2008), section 5.5.1.",
    )

    def unused(self) -> dict[str, str]:
        stacked, thesis = self.stacked_along is not None, self.energy == "thesis"
        neighbourless = stacked and not thesis and self.adjacency in ("auto", "free")
        needs = {
            "stiffness": (not self.min_thickness | self.max_thickness, "a limit on thickness"),
            "skip_price": (self.adjacency != "soft", "adjacency='soft'"),
            "clique_size": (not self.cliques, "cliques above 0"),
            "objects": (stacked or thesis, "unstacked layers and energy='fitted'"),
            "nearness": (thesis, "energy='fitted'"),
            "neighbours": (neighbourless, "unstacked layers, or a rule on skipping a layer"),
        }
        return {name: needed for name, (idle, needed) in needs.items() if idle}

    def unused_by_model(self) -> dict[str, str]:
        return dict.fromkeys(("features", "nearness", "objects", "energy", "extent"), "no model")

    def unused_in_carrying(self) -> dict[str, str]:
        own = "features" if self.stacked_along is None else "nearness"
        return dict.fromkeys((own, "objects", "energy", "extent"), "segment_layers")

    def among(self, ids: Sequence[int]) -> Self:
        """Without the per-layer settings that do not apply where only the sorted `ids` are."""
        parents = {k: p for k, p in self.parents.items() if k in ids and p in ids}
        between = {parents.get(k, before) for before, k in itertools.pairwise(ids)} - {ids[0]}
        limits = {
            name: {k: size for k, size in getattr(self, name).items() if k in between}
            for name in ("min_thickness", "max_thickness")
        }
        return self.model_copy(update={"parents": parents, **limits})
