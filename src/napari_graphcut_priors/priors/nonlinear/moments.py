"""The object has given shape moments: its size, its axes, and with higher orders its form."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.polynomial import polynomial
from scipy.special import comb

from .term import NonlinearPrior, Pixels, target_pixels

Basis = Literal["geometric", "tchebyshev"]

_STIFFNESS = 20.0


@dataclass(frozen=True, eq=False)
class Moments(NonlinearPrior):
    """20 × Σ (m_pq(S) − m_pq(T))² / m_00(T)², over p + q <= `order`, and alike in 3D.

    m_pq integrates x^p y^q, or the product of two discrete Tchebyshev polynomials, which are
    orthonormal over a square around the target T. Lengths count in T's longest semi-axis. Unless
    `anchored`, each shape's moments are about its own centre, so that its place is free.
    """

    target: Pixels
    order: int = 2
    basis: Basis = "geometric"
    anchored: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.order not in range(1, 7) or self.basis not in get_args(Basis):
            raise ValueError(f"Moments: order must be 1 to 6, and basis one of {get_args(Basis)}.")

    @classmethod
    def of(cls, mask: Any, *, spacing: Sequence[float] | None = None, **options: Any) -> Self:
        """The moments of an object or a scribble. `options` are this class's other fields."""
        return cls(target_pixels(mask, None, spacing), **options)

    @classmethod
    def ellipse(
        cls,
        radii: Sequence[float],
        degrees: float = 0.0,
        centre: Sequence[float] | None = None,
        **options: Any,
    ) -> Self:
        """Of an ellipse or ellipsoid in physical units, turned from the rows to the columns."""
        lengths = np.asarray(radii, float)
        if lengths.shape not in [(2,), (3,)] or not (np.isfinite(lengths) & (lengths > 0)).all():
            raise ValueError("Moments: radii must be 2 or 3 positive numbers, one per axis.")
        steps = 64 if len(lengths) == 2 else 20
        ball = np.square(np.indices((2 * steps + 1,) * len(lengths)) - steps).sum(0) <= steps**2
        pixels = target_pixels(ball, None, (lengths / steps).tolist())
        turn, angle = np.eye(len(lengths)), math.radians(degrees)
        turn[-2:, -2:] = [[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]
        middle = np.zeros(len(lengths)) if centre is None else np.asarray(centre, float)
        positions = turn @ (pixels.positions - pixels.centre[:, None]) + middle[:, None]
        target = pixels._replace(positions=positions, centre=middle)
        return replace(cls(target, **options), anchored=centre is not None)

    @property
    def size(self) -> float:
        return self.target.positions.shape[1] * self.target.volume

    def features(self, pixels: Pixels) -> np.ndarray:
        if len(pixels.positions) != len(self.target.positions):
            raise ValueError("Term 'moments' has a target with other axes than the image's.")
        origin = self.target.centre if self.anchored else pixels.centre
        places = (pixels.positions - origin[:, None]) / self._radius
        tables = [polynomial.polyvander(along, self.order).T for along in places]
        rows = [math.prod(t[p] for t, p in zip(tables, row, strict=True)) for row in self._powers]
        return np.array(rows)

    def penalty(self, sums: np.ndarray) -> float:
        errors = self._in_basis @ (self._centred(sums) - self._wanted) / self.size
        return _STIFFNESS * float(errors @ errors)

    def _centred(self, sums: np.ndarray) -> np.ndarray:
        if self.anchored or sums[0] <= 0:
            return sums
        ndim = self._powers.shape[1]
        shift = -sums[ndim:0:-1] / sums[0]
        gaps = np.maximum(self._powers[:, None] - self._powers, 0)
        return (self._binomials * (shift**gaps).prod(axis=2)) @ sums

    @cached_property
    def _powers(self) -> np.ndarray:
        """A row per moment, by rising order; the first orders run from the last axis back."""
        powers = np.argwhere(np.ones((self.order + 1,) * len(self.target.positions)))
        powers = powers[np.argsort(powers.sum(axis=1), kind="stable")]
        return powers[powers.sum(axis=1) <= self.order]

    @cached_property
    def _binomials(self) -> np.ndarray:
        return comb(self._powers[:, None], self._powers).prod(axis=2)

    @cached_property
    def _radius(self) -> float:
        ndim = len(self.target.positions)
        variance = np.linalg.eigvalsh(np.cov(self.target.positions, bias=True))[-1]
        return max(math.sqrt((ndim + 2) * max(variance, 0)), self.target.volume ** (1 / ndim))

    @cached_property
    def _wanted(self) -> np.ndarray:
        return self.features(self.target).sum(axis=1) * self.target.volume

    @cached_property
    def _in_basis(self) -> np.ndarray:
        """Takes geometric moments to those of the basis."""
        if self.basis == "geometric":
            return np.eye(len(self._powers))
        across = 2 * self._radius / self.target.volume ** (1 / len(self.target.positions))
        coefficients = tchebyshev(self.order, max(round(across), self.order + 1))
        return coefficients[self._powers[:, None], self._powers].prod(axis=2)


def tchebyshev(order: int, count: int) -> np.ndarray:
    """Rows of coefficients, of polynomials orthonormal over `count` even steps from −1 to 1."""
    monomials = polynomial.polyvander(np.linspace(-1, 1, count), order)
    return np.linalg.inv(np.linalg.cholesky(monomials.T @ monomials / count))
