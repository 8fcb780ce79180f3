"""Fitting a template's outline to the edges of an object that is partly hidden.

Moments are those of the visible part, and so are biased. Here each point of the outline looks for
an edge along its normal, and a robust affine fit ignores the points that find none.
"""

from typing import NamedTuple

import numpy as np

from .templates import Template, interpolated

_STEPS = np.arange(-6, 7)
_BEHIND_OTHERS = 0.2
"""An edge against another object may be that object's outline, and so counts for less."""


class EdgeEvidence(NamedTuple):
    likeness: np.ndarray
    """From −1 for the background's colour to 1 for the object's; 0 on other objects."""
    hidden: np.ndarray
    """1 on other objects, else 0."""
    marks: np.ndarray
    """The object's, one to a row."""
    size: float | None = None
    """How many pixels a prior expects it to have."""


class Fitted(NamedTuple):
    pose: np.ndarray
    misfit: float
    """The typical distance in pixels from the outline to the edges that it found."""


def fit(template: Template, poses: np.ndarray, evidence: EdgeEvidence) -> Fitted:
    """Improve each of `poses`, and return the best."""
    for reaches, keep, stride in (((0.6, 0.5, 0.35, 0.25), 8, 2), ((0.25, 0.15, 0.1, 0.05), 1, 1)):
        for reach in reaches:
            poses = _improved(template, poses, evidence, reach, stride)
        poses = poses[np.argsort(-_quality(template, poses, evidence), kind="stable")[:keep]]
    _, _, shifts, weights, _ = _edges(template, poses, evidence, 0.3, 1)
    found = np.abs(shifts[weights > 0.5 * weights.max()])
    return Fitted(poses[0], float(np.quantile(found, 0.7)) if found.size else 0.0)


def _placed(template: Template, poses: np.ndarray, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """The outline's points and unit normals, per pose."""
    normals = template.normals[::stride] @ np.linalg.inv(poses[..., :-1])
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True) + 1e-12
    return template.outline[::stride] @ poses.mT, normals


def _volumes(poses: np.ndarray) -> np.ndarray:
    return np.abs(np.linalg.det(poses[..., :-1]))


def _edges(
    template: Template, poses: np.ndarray, evidence: EdgeEvidence, reach: float, stride: int
) -> tuple[np.ndarray, ...]:
    """Points, normals, how far along them the best edge lies, its strength, and the step."""
    points, normals = _placed(template, poses, stride)
    step = np.maximum(reach * _volumes(poses) ** (1 / poses.shape[1]) / 5, 0.6)[:, None]
    lines = points[:, :, None] + normals[:, :, None] * (step[..., None] * _STEPS)[..., None]
    profile = interpolated(evidence.likeness, lines, beyond=np.nan)
    drops = np.nan_to_num(profile[..., :-2] - profile[..., 2:]).clip(0) / 2
    best = (drops * (1 - np.abs(_STEPS[1:-1]) / 12)).argmax(axis=-1)[..., None]
    near = drops * (np.abs(np.arange(drops.shape[-1]) - best) <= 1)
    shifts = step * (near @ _STEPS[1:-1]) / (near.sum(axis=-1) + 1e-6)
    beyond = points + normals * (shifts + 1.5)[..., None]
    hidden = interpolated(evidence.hidden, beyond, order=0)
    return points, normals, shifts, near.max(axis=-1) * (1 - (1 - _BEHIND_OTHERS) * hidden), step


def _improved(
    template: Template, poses: np.ndarray, evidence: EdgeEvidence, reach: float, stride: int
) -> np.ndarray:
    _, normals, shifts, strength, step = _edges(template, poses, evidence, reach, stride)
    rows = normals[..., None] * template.outline[::stride, None]
    rows = rows.reshape(*shifts.shape, -1)
    damping, left = 2e-3 * shifts.shape[1] * np.eye(rows.shape[-1]), shifts
    for width in (4.0, 2.0, 1.0):
        weighted = rows.mT * (strength / (1 + np.square(left / (width * step))))[:, None]
        change = np.linalg.solve(weighted @ rows + damping, weighted @ shifts[..., None])
        left = shifts - (rows @ change)[..., 0]
    moved = poses + change.reshape(poses.shape)
    thinnest = np.linalg.svd(moved[..., :-1], compute_uv=False)[:, -1]
    return np.where((thinnest > 0.25)[:, None, None], moved, poses)


def _quality(template: Template, poses: np.ndarray, evidence: EdgeEvidence) -> np.ndarray:
    """High for a pose that holds the marks and much of the object, and that runs along edges."""
    points, normals = _placed(template, poses, 1)
    reach = np.maximum(0.08 * _volumes(poses) ** (1 / poses.shape[1]), 1.5)[:, None, None]
    inner, outer = points - reach * normals, points + reach * normals
    drops = np.nan_to_num(
        interpolated(evidence.likeness, inner, beyond=np.nan)
        - interpolated(evidence.likeness, outer, beyond=np.nan),
        nan=0.6,
    )
    support = np.maximum(drops / 2, 0.5 * interpolated(evidence.hidden, outer, order=0)).mean(
        axis=1
    )
    filled = interpolated(evidence.likeness, template.interior @ poses.mT, order=0).mean(axis=1)
    marks = evidence.marks[:: 1 + len(evidence.marks) // 50]
    held = template.holds(poses, marks).mean(axis=1)
    sizes = template.extent * _volumes(poses)
    expected = np.exp(-3 * np.log(sizes / evidence.size) ** 2) if evidence.size else 1
    return support.clip(0) ** 2 * np.sqrt(filled.clip(1e-3) * sizes) * (held**2 + 1e-3) * expected
