"""Each method's settings, written once for the function, the panel, the command and files."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ...image.picture import Boundary

Positive = Annotated[float, Field(gt=0)]


class Described(NamedTuple):
    """One setting, as a form or a command line needs it."""

    name: str
    title: str | None
    """Only settings with a title appear in a panel."""
    description: str
    type: type
    default: Any
    choices: list[Any] | None
    limits: tuple[float, float]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def described(cls) -> Iterator[Described]:
        types = {"number": float, "integer": int, "string": str, "boolean": bool}
        for name, schema in cls.model_json_schema()["properties"].items():
            field, form = cls.model_fields[name], schema.get("anyOf", [schema])[0]
            limits = form.get("minimum", 0), form.get("maximum", 1e9)
            kind, text = types[form["type"]], field.description or ""
            yield Described(name, field.title, text, kind, field.default, form.get("enum"), limits)

    @classmethod
    def of(cls, **values: Any) -> Self:
        """Checked settings. The error names each wrong one."""
        try:
            return cls(**values)
        except ValidationError as error:
            faults = [f"{fault['loc'][0]}: {fault['msg']}." for fault in error.errors()]
            raise ValueError(" ".join(faults)) from None


class TissueSettings(Settings):
    """What the methods that follow membranes have in common."""

    boundary: Boundary = Field(
        default="dark",
        title="Cells are bounded by",
        description="Dark lines as in most EM, bright lines as in a membrane stain or a "
        "probability map, or a step in brightness.",
    )
    reach: float = Field(
        default=0.0,
        ge=-3,
        le=3,
        title="Reach",
        description="Raise it if outlines stop short, and lower it if they leak.",
    )
    membrane_width: Positive | None = Field(
        default=None,
        title="Membrane width",
        description="In pixels, or in the units of the spacing. Measured if not given.",
    )
    contrast: Positive | None = Field(
        default=None,
        title="Membrane contrast",
        description="Grey levels between cytoplasm and membrane. Measured if not given.",
    )
    noise: Annotated[float, Field(ge=0)] | None = Field(
        default=None,
        title="Noise",
        description="A pixel's deviation in grey levels. More noise means more smoothing. "
        "Measured if not given.",
    )

    @classmethod
    def with_boundary(cls, boundary: Any, **values: Any) -> Self:
        """As `of`. A probability map for a boundary counts as bright lines."""
        return cls.of(**values, boundary=boundary if isinstance(boundary, str) else "bright")

    def in_common(self) -> dict[str, Any]:
        """Those that another method which follows membranes takes too."""
        return self.model_dump(include=set(TissueSettings.model_fields))

    def given(self, pixel_size: float) -> tuple[float | None, float | None, float | None]:
        """The width in pixels, the contrast and the noise; None for what is to be measured."""
        width = self.membrane_width and self.membrane_width / pixel_size
        return width, self.contrast, self.noise


class EMSettings(TissueSettings):
    flux_weight: float = Field(
        default=1.0,
        ge=0,
        le=10,
        title="Follow folds",
        description="How strongly bright inlets pull the outline in, and membranes push it out.",
    )
    clean_up: bool = Field(
        default=True,
        title="Fill holes",
        description="Fill holes, and drop pieces that hold no mark.",
    )
    extent: Literal["auto", "slice", "volume"] = Field(
        default="auto",
        description="In a stack, cut each marked slice alone, or cut in 3D. 'auto' cuts in 3D "
        "if membranes carry on from one slice to the next.",
    )
    neighbours: Literal[4, 8, 16, 6, 18, 26] | None = Field(
        default=None,
        description="Of a pixel: 4, 8 (default) or 16 in 2D; 6 (default), 18 or 26 in 3D.",
    )
    energy: Literal["regions", "thesis"] = Field(
        default="regions",
        description="'thesis' is the energy of Vu (2008), section 3.2, on the whole image.",
    )
    contrast_sigma: Positive = Field(
        default=10.0, description="Thesis only: σ of the contrast term, in grey levels."
    )
    flux_sigma: Positive = Field(
        default=3.0, description="Thesis only: the smoothing before the flux, in pixels."
    )
    smoothing: float = Field(
        default=0.0,
        ge=0,
        description="Thesis only: the smoothing before the other terms, in pixels.",
    )


class EditSettings(TissueSettings):
    boundary: Boundary = Field(
        default="edge",
        title="Objects are bounded by",
        description=TissueSettings.model_fields["boundary"].description,
    )
    extent: Literal["auto", "slice", "volume"] = Field(
        default="auto",
        title="A stroke acts on",
        description=EMSettings.model_fields["extent"].description,
    )
    energy: Literal["regions", "thesis"] = Field(
        default="regions", description="'thesis' is the energy of Vu (2008), section 6.1."
    )
    contrast_sigma: Positive = Field(
        default=10.0, description="Thesis only: σ of the contrast term, in grey levels."
    )
    distance_weight: Positive = Field(
        default=0.01, description="Thesis only: λ, the price of a change per grey level crossed."
    )


class PropagateSettings(TissueSettings):
    direction: Literal["both", "down", "up"] = Field(
        default="both", description="From each key slice; 'down' is towards higher slice numbers."
    )
    max_slices: Annotated[int, Field(ge=1)] | None = Field(
        default=None, description="How far beyond the outermost key slices to go. Default: any."
    )
    max_gap: int = Field(
        default=2, ge=0, le=10, description="How many damaged sections in a row are bridged."
    )
    sweeps: int = Field(default=6, ge=1, description="The most sweeps, down and up in turn.")
    energy: Literal["regions", "thesis"] = Field(
        default="regions", description="'thesis' is the energy of Vu (2008), section 3.3."
    )
    contrast_sigma: Positive = Field(
        default=10.0, description="Thesis only: σ of the contrast term, in grey levels."
    )
    prior_weight: Positive = Field(
        default=500.0, description="Thesis only: λ, the weight of the last slice in a clique."
    )
