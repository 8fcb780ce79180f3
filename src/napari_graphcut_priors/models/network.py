"""A 2D U-Net (Ronneberger, Fischer and Brox, MICCAI 2015), with its backward pass.

Each level has two 3 × 3 convolutions, adds what the coarser levels find, and has a third. All are
followed by a ReLU. A linear head then gives the outputs for each pixel.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files

import numpy as np

from ..base.vectors import LANES
from . import convolution, winograd

Backward = Callable[[np.ndarray, list[np.ndarray]], np.ndarray]
"""Takes the loss's gradient with respect to a result, and adds to that of each parameter."""


@dataclass(frozen=True, eq=False)
class UNet:
    parameters: Sequence[np.ndarray]
    """Weights and bias in turn, in the order of use, as float32. The head's come last."""

    @classmethod
    def random(cls, inputs: int, widths: Sequence[int], outputs: int, seed: int = 0) -> "UNet":
        """`widths` has the channels of each level, finest first, in multiples of 16."""
        rng, above = np.random.default_rng(seed), [widths[0], *widths]
        down = zip([inputs, *widths], widths, strict=False)
        sizes = [pair for before, own in down for pair in ((before, own), (own, own))]
        sizes += reversed(list(zip(widths, above, strict=False)))
        weights = [rng.normal(0, (4.5 * i) ** -0.5, (3, 3 * i, o)) for i, o in sizes]
        weights.append(rng.normal(0, 0.05, (widths[0], outputs)))
        return cls([a.astype(np.float32) for w in weights for a in (w, np.zeros(w.shape[-1]))])

    @classmethod
    def of(cls, arrays: Sequence[np.ndarray]) -> "UNet":
        """From stored parameters. The kernels check no bounds, so their shapes are checked here."""
        try:
            widths = [bias.size for bias in arrays[1 : 4 * (len(arrays) // 6) : 4]]
            like = cls.random(arrays[0].shape[1] // 3, widths, arrays[-1].size).parameters
        except (IndexError, ZeroDivisionError):
            like, widths = [], []
        fits = bool(like) and [a.shape for a in arrays] == [a.shape for a in like]
        if not fits or any(width % LANES for width in widths):
            raise ValueError("The network's weights do not fit together.")
        if not all(np.isfinite(array).all() for array in arrays):
            raise ValueError("The network's weights are not all numbers.")
        return cls([np.array(array, np.float32, order="C") for array in arrays])

    @property
    def inputs(self) -> int:
        return self.parameters[0].shape[1] // 3

    @property
    def outputs(self) -> int:
        return self.parameters[-1].size

    def halved(self) -> list[np.ndarray]:
        """The parameters as they are stored."""
        return [array.astype(np.float16) for array in self.parameters]

    def with_inputs(self, count: int) -> "UNet":
        """With more input channels, which have no effect until it is trained."""
        first = self.parameters[0].reshape(3, 3, self.inputs, -1)
        first = np.pad(first, [(0, 0), (0, 0), (0, count - self.inputs), (0, 0)])
        return UNet([first.reshape(3, 3 * count, -1), *self.parameters[1:]])

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """From (images, inputs, rows, columns) to (images, outputs, rows, columns)."""
        return self.forward(images, learning=False)[0]

    def forward(self, images: np.ndarray, learning: bool = True) -> tuple[np.ndarray, Backward]:
        count, inputs, rows, columns = images.shape
        if inputs != self.inputs:
            raise ValueError(f"The network takes {self.inputs} channels, not {inputs}.")
        maps = np.zeros((count, rows + 2, columns + 2, inputs), np.float32)
        maps[:, 1:-1, 1:-1] = np.moveaxis(images, 1, -1)
        maps, through_body = self._level(maps, 0, len(self.parameters) // 2 - 2, learning)
        head, bias = self.parameters[-2:]

        def backward(error: np.ndarray, gradients: list[np.ndarray]) -> np.ndarray:
            features = maps.reshape(count, -1, len(head))
            rimmed = np.zeros((count, bias.size, rows + 2, columns + 2), np.float32)
            rimmed[..., 1:-1, 1:-1] = error
            rimmed = rimmed.reshape(count, bias.size, -1)
            gradients[-2] += (rimmed @ features).sum(axis=0).T
            gradients[-1] += rimmed.sum(axis=(0, 2))
            return through_body((rimmed.mT @ head.T).reshape(maps.shape), gradients)

        return convolution.weighted(maps, self._padded_head, bias), backward

    def _level(
        self, maps: np.ndarray, first: int, last: int, learning: bool
    ) -> tuple[np.ndarray, Backward]:
        maps, through_first = self._layer(maps, first, learning)
        own, through_second = self._layer(maps, first + 1, learning)
        maps = own
        if has_coarser := last > first + 2:
            largest = convolution.pooled(own)
            coarse, through_coarser = self._level(largest, first + 2, last - 1, learning)
            maps = convolution.plus_upsampled(own, coarse)
        maps, through_last = self._layer(maps, last, learning)

        def backward(error: np.ndarray, gradients: list[np.ndarray]) -> np.ndarray:
            error = through_last(error, gradients)
            if has_coarser:
                below = through_coarser(convolution.summed_in_fours(error), gradients)
                convolution.add_unpooled(error, own, largest, below)
            return through_first(through_second(error, gradients), gradients)

        return maps, backward if learning else _forgotten

    def _layer(self, maps: np.ndarray, number: int, learning: bool) -> tuple[np.ndarray, Backward]:
        result = self._taps[number](maps, self.parameters[2 * number + 1], 0.0)

        def backward(error: np.ndarray, gradients: list[np.ndarray]) -> np.ndarray:
            convolution.rectify_error(error, result, gradients[2 * number + 1])
            convolution.add_weight_gradient(maps, error, gradients[2 * number])
            if number == 0:
                return error
            no_bias = np.zeros(maps.shape[-1], np.float32)
            return self._taps[number].transposed(error, no_bias, -np.inf)

        return result, backward if learning else _forgotten

    @cached_property
    def _padded_head(self) -> np.ndarray:
        return np.pad(self.parameters[-2], [(0, 0), (0, -self.outputs % LANES)])

    @cached_property
    def _taps(self) -> list["_Taps"]:
        return [_Taps(weights) for weights in self.parameters[:-2:2]]


@dataclass(frozen=True, eq=False)
class _Taps:
    """One convolution, by whichever kernel is quicker on the maps at hand."""

    weights: np.ndarray

    def __call__(self, maps: np.ndarray, bias: np.ndarray, floor: float) -> np.ndarray:
        if winograd.suits(maps):
            return winograd.convolved(maps, self._at_points, bias, floor)
        return convolution.convolved(maps, self.weights, bias, floor)

    @cached_property
    def _at_points(self) -> np.ndarray:
        return winograd.at_points(self.weights)

    @cached_property
    def transposed(self) -> "_Taps":
        """It carries an error back."""
        taps = self.weights.reshape(3, 3, -1, self.weights.shape[-1])[::-1, ::-1].mT
        return _Taps(np.ascontiguousarray(taps).reshape(3, -1, taps.shape[-1]))


def _forgotten(error: np.ndarray, gradients: list[np.ndarray]) -> np.ndarray:
    """In place of a backward pass, which would keep every layer's maps in memory."""
    raise RuntimeError("This pass was not made for learning.")


@cache
def shipped_unet(name: str) -> UNet:
    with files(__package__).joinpath(f"weights/unet_{name}.npz").open("rb") as file:
        return UNet([array.astype(np.float32) for array in np.load(file).values()])
