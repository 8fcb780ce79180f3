"""The settings of `segment_all` and `review`."""

from typing import Annotated, Literal

from pydantic import Field

from ..common.settings import TissueSettings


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
        lines_only = dict.fromkeys(("outline", "contrast", "noise"), "dark or bright lines")
        return lines_only if self.boundary in ("edge", "texture") else {}
