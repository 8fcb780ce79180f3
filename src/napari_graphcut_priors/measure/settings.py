"""The settings of the measurements."""

from typing import Annotated

from pydantic import Field

from ..methods.common.settings import Positive, Settings

MAX_SUBLAYERS = 1000


class MeasureSettings(Settings):
    smoothing: Annotated[float, Field(ge=0)] | None = Field(
        default=None,
        title="Smoothing",
        description="Thickness: σ of the average along the layer, in the units of the spacing. "
        "Two of the coarsest pixels if not given.",
    )
    window: Positive | None = Field(
        default=None,
        title="Window",
        description="Density: the window's length along the layer, in the units of the spacing. "
        "Twice the layer's thickness if not given.",
    )
    diameter: Positive | None = Field(
        default=None,
        title="Nucleus diameter",
        description="Density: for the detector, in the units of the spacing. Measured if not "
        "given.",
    )
    sublayers: int = Field(
        default=10,
        ge=1,
        le=MAX_SUBLAYERS,
        title="Sublayers",
        description="Depth profile: into how many sublayers each layer is sliced.",
    )
