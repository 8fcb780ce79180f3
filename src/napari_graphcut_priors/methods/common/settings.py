"""Each method's settings, written once for the function, the panel, the command and files."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ...image.picture import Boundary, Picture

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
    positive: bool
    """Whether 0 itself is refused."""


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def described(cls) -> Iterator[Described]:
        types = {"number": float, "integer": int, "string": str, "boolean": bool}
        for name, schema in cls.model_json_schema()["properties"].items():
            field, form = cls.model_fields[name], schema.get("anyOf", [schema])[0]
            limits = form.get("minimum", 0), form.get("maximum", 1e9)
            kind, text = types[form["type"]], field.description or ""
            choices, positive = form.get("enum"), form.get("exclusiveMinimum") == 0
            yield Described(name, field.title, text, kind, field.default, choices, limits, positive)

    @classmethod
    def of(cls, **values: Any) -> Self:
        """Checked settings. The error names each wrong one."""
        try:
            return cls(**values)
        except ValidationError as error:
            faults = [f"{fault['loc'][0]}: {fault['msg']}." for fault in error.errors()]
            raise ValueError(" ".join(faults)) from None

    def unused(self) -> dict[str, str]:
        """The settings that the others leave without effect, each with what it would need."""
        return {}

    def in_effect(self) -> dict[str, Any]:
        """The values that count. A panel remembers the others, but does not pass them on."""
        return self.model_dump(exclude=set(self.unused()))

    def refusing(self, unused: Mapping[str, str] | None = None) -> Self:
        """Raise if one of the `unused` settings departs from its default."""
        for name, needed in (self.unused() if unused is None else unused).items():
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"{name} has no effect here: it needs {needed}. Leave it out.")
        return self


_THESIS, _REGIONS = "energy='thesis'", "energy='regions'"
_CUE = ("reach", "membrane_width", "contrast", "noise")


class TissueSettings(Settings):
    """What the methods that follow membranes have in common."""

    boundary: Boundary = Field(
        default="auto",
        title="Objects are bounded by",
        description="Dark lines as in most EM; bright lines as in a membrane stain or a "
        "probability map; an edge, which is a step in brightness; or a change of texture. "
        "'auto' judges from the image around the marks.",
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
        """For a function's arguments. A probability map for a boundary counts as bright lines."""
        return cls.of(
            **values, boundary=boundary if isinstance(boundary, str) else "bright"
        ).refusing()

    def applied_to(self, picture: Picture) -> Picture:
        """The published energies choose no boundary, and take no model."""
        if getattr(self, "energy", None) != "thesis":
            self.refusing(self.model_copy(update={"boundary": picture.boundary}).unused())
            return picture
        if picture.network is not None or picture.boundary == "texture":
            raise ValueError(f"A model, or boundary='texture', needs {_REGIONS}. Leave it out.")
        return replace(picture, boundary="dark") if picture.boundary == "auto" else picture

    def in_common(self, other: type[Settings] | None = None) -> dict[str, Any]:
        """The values about tissue and outlines that are in effect, and that `other` takes too."""
        shared = (other or TissueSettings).model_fields.keys() & OutlineSettings.model_fields.keys()
        return {name: value for name, value in self.in_effect().items() if name in shared}

    def given(self, pixel_size: float) -> tuple[float | None, float | None, float | None]:
        """The width in pixels, the contrast and the noise; None for what is to be measured."""
        width = self.membrane_width and self.membrane_width / pixel_size
        return width, self.contrast, self.noise


class OutlineSettings(TissueSettings):
    """What the methods that outline whole cells have in common."""

    outline: Literal["auto", "inner", "middle"] = Field(
        default="auto",
        title="Outline on a membrane",
        description="On its inner flank, or along its middle so that cells touch. 'auto' follows "
        "the model's examples or a key slice, and is otherwise the inner flank.",
    )
    flux_weight: float = Field(
        default=1.0,
        ge=0,
        le=10,
        title="Follow folds",
        description="The flux weight: how strongly bright inlets pull the outline in, and "
        "membranes push it out.",
    )
    clean_up: bool = Field(
        default=True,
        title="Fill holes",
        description="Fill holes, and drop pieces that hold no mark.",
    )

    def unused(self) -> dict[str, str]:
        lines_only = dict.fromkeys(("flux_weight", "outline"), "dark or bright lines")
        return lines_only if self.boundary in ("edge", "texture") else {}


class EMSettings(OutlineSettings):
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
        title="Energy",
        description="'thesis' is the energy of Vu (2008), section 3.2, on the whole image.",
    )
    contrast_sigma: Positive = Field(
        default=10.0,
        title="Thesis: contrast σ",
        description="Thesis only: σ of the contrast term, in grey levels.",
    )
    flux_sigma: Positive = Field(
        default=3.0,
        title="Thesis: flux σ",
        description="Thesis only: the smoothing before the flux, in pixels.",
    )
    smoothing: float = Field(
        default=0.0,
        ge=0,
        title="Thesis: smoothing",
        description="Thesis only: the smoothing before the other terms, in pixels.",
    )

    def unused(self) -> dict[str, str]:
        if self.energy == "thesis":
            no_flux = {} if self.flux_weight else {"flux_sigma": "a flux_weight above 0"}
            return dict.fromkeys((*_CUE, "outline"), _REGIONS) | no_flux
        return super().unused() | dict.fromkeys(
            ("contrast_sigma", "flux_sigma", "smoothing"), _THESIS
        )


class EditSettings(TissueSettings):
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

    def unused(self) -> dict[str, str]:
        if self.energy == "thesis":
            return dict.fromkeys(_CUE, _REGIONS)
        return dict.fromkeys(("contrast_sigma", "distance_weight"), _THESIS)


class PropagateSettings(OutlineSettings):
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

    def unused(self) -> dict[str, str]:
        if self.energy == "thesis":
            return dict.fromkeys((*_CUE, "outline", "flux_weight", "clean_up", "max_gap"), _REGIONS)
        return super().unused() | dict.fromkeys(("contrast_sigma", "prior_weight"), _THESIS)
