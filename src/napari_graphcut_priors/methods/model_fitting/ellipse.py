"""An ellipse model that suits many small fits."""

from typing import Any

import numpy as np
from skimage.measure import EllipseModel


class Ellipse(EllipseModel):
    """scikit-image's own runs an optimizer per residual, and its fit fails with NumPy 2.5."""

    @classmethod
    def from_estimate(cls, data: np.ndarray) -> Any:
        """The ellipse of least algebraic error (Fitzgibbon, Pilu and Fisher 1999), or None."""
        if data.shape[1] != 2:
            raise ValueError("points must have two coordinates for an ellipse.")
        mean = data.mean(axis=0)
        x, y = (data - mean).T / (size := (data - mean).std())
        squares, lines = np.c_[x * x, 2 * x * y, y * y], np.c_[2 * x, 2 * y, np.ones_like(x)]
        lower = -np.linalg.solve(lines.T @ lines, lines.T @ squares)
        scatter = squares.T @ (squares + lines @ lower)
        conics = np.linalg.eig(scatter[::-1] * [[2], [-1], [2]])[1].real  # under ac − b² = 1
        a, b, c = best = conics[:, np.argmax(conics[0] * conics[2] - conics[1] ** 2)]
        d, e, f = lower @ best
        form = np.array([[a, b], [b, c]])
        centre = -np.linalg.solve(form, [d, e])
        curvatures, axes = np.linalg.eigh(form / -(centre @ [d, e] + f))
        if not (curvatures > 0).all():
            return None
        turn = np.arctan2(axes[1, 0], axes[0, 0]) % np.pi
        return cls(mean + size * centre, size / np.sqrt(curvatures), turn)  # type: ignore[call-arg]

    def residuals(self, data: np.ndarray) -> np.ndarray:
        """To first order, which is exact on the curve and on its axes."""
        turned = (data - self.center) @ [1, 1j] * np.exp(-1j * self.theta)
        scaled = np.column_stack([turned.real, turned.imag]) / self.axis_lengths
        radius = np.hypot(*scaled.T)
        return np.abs(radius - 1) * radius / np.hypot(*(scaled / self.axis_lengths).T)
