"""Everything that the Regions panel saves besides its strokes."""

import base64
import io
import zipfile
import zlib
from collections.abc import Iterable
from typing import Literal

import numpy as np
from pydantic import Field

from ..methods.prior_choices import PriorChoices
from ..methods.regions_settings import RegionsSettings


class RegionsChoices(RegionsSettings, PriorChoices):
    match_template: bool = Field(
        default=False,
        title="Template",
        description="Outline each object as a stretched and turned copy of a template.",
    )
    shape_weight: float = Field(
        default=3.0,
        ge=0,
        le=100,
        title="Strength of template",
        description="Above 1, a template fills in what is hidden.",
    )
    priors_for: Literal["the first class", "all but the last class", "all classes"] = Field(
        default="the first class",
        title="Priors apply to",
        description="With a template, these classes are objects and the others are background.",
    )
    in_3d: bool = Field(
        default=False,
        title="Cut a stack in 3D",
        description="Let the strokes on all slices decide the whole volume.",
    )
    target: str = Field(default="", description="The priors' example object, packed.")
    templates: str = Field(default="", description="The templates' masks, packed.")


def packed(arrays: Iterable[np.ndarray]) -> str:
    """As text, so that they are saved and undone with the other settings."""
    np.savez_compressed(buffer := io.BytesIO(), *arrays)
    return base64.b64encode(buffer.getvalue()).decode()


def unpacked(text: str) -> list[np.ndarray]:
    try:
        return list(np.load(io.BytesIO(base64.b64decode(text))).values()) if text else []
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        raise ValueError("The saved target or templates are damaged. Take them again.") from None
