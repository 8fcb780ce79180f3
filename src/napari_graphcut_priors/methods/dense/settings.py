"""The settings of `segment_all` and `review`."""

from typing import Annotated, Literal

from pydantic import Field

from ...image.picture import Picture
from ..common.settings import TissueSettings

_LINES, _COLOURS = "dark or bright lines", (2, 3, 4)


class BlockSettings(TissueSettings):
    """How an image is divided into fragments."""

    extent: Literal["auto", "slice", "sections", "volume"] = Field(
        default="auto",
        title="A stack holds",
        description="Unrelated slices, serial sections to be aligned and linked, or a volume. "
        "'auto' takes it for a volume if outlines carry on from one slice to the next, and "
        "otherwise for sections.",
    )
    block_size: Annotated[int, Field(ge=32)] | None = Field(
        default=None,
        description="The longest side of a block, in pixels. By default a block needs about 1 GB.",
    )

    def unused(self) -> dict[str, str]:
        lines_only = dict.fromkeys(("contrast", "noise"), _LINES)
        return lines_only if self.boundary in ("edge", "texture") else {}

    def check_fit(self, picture: Picture) -> None:
        shape = picture.shape
        if len(shape) == 2 and self.extent not in ("auto", "slice"):
            raise ValueError(f"extent={self.extent!r} needs a stack. Leave it out for a 2D image.")
        if len(shape) == 3 and shape[2] in _COLOURS and min(shape[:2]) > 4 * shape[2]:
            raise ValueError(
                f"image, of shape {shape}, seems to be in colour. Set channel_axis=-1."
            )


class DenseSettings(BlockSettings):
    reach: float = Field(
        default=0.0,
        ge=-3,
        le=3,
        title="Merge",
        description="Raise it if objects are in pieces, and lower it if neighbours are joined.",
    )
    outline: Literal["auto", "middle", "inner"] = Field(
        default="auto",
        title="Outlines run along",
        description="The middle of a membrane, so that cells touch, or its inner flank. "
        "'auto' follows the model's examples, and is otherwise the middle.",
    )

    def unused(self) -> dict[str, str]:
        lines_only = super().unused()
        return lines_only and lines_only | {"outline": _LINES}
