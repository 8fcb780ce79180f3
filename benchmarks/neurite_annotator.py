"""How the scripted annotator traces one neurite. It works outwards from the middle slice.

It goes to the largest error, at the slice where that begins. A missing part gets a stroke along
it, and so does a stray piece. An outline that leaks, has several faults, or was not mended by a
stroke is drawn round. It follows again after every few repairs, and when one has not carried on.
"""

import numpy as np
import robot
from scipy import ndimage as ndi
from skimage import graph, measure

AIM, FIRST_AIM = 0.9, 0.85
"""The IoU of the whole neurite, and of the first slice."""
BRUSH_SIZE = 3
REPAIRS_PER_FOLLOW = 6
ONE_FAULT = 0.7
"""A profile has one fault if that is this share of its errors."""
CLEAR_ERROR = 200
"""An error begins where it has this many pixels, or a third of its largest area."""
SMALLEST_LOOP = 80


def deepest(mask):
    return tuple(map(int, np.unravel_index(robot.depth(mask).argmax(), mask.shape)))


def touched(mask, by):
    """The pieces of `mask` that `by` overlaps."""
    pieces = measure.label(mask)
    return np.isin(pieces, pieces[by & mask])


def line_along(patch, room):
    """The corners of one line through the length of `patch`, which keeps the brush in `room`."""
    box = robot.box_around(patch, 8)
    depth = ndi.distance_transform_edt(patch[box])
    safe = (ndi.distance_transform_edt(room[box]) > 4) & (depth >= min(3, depth.max() / 2))
    if not safe.any():
        return [deepest(patch)]
    safe = robot.largest(safe)
    end = np.unravel_index((depth * safe).argmax(), safe.shape)
    for _ in range(2):
        far = graph.MCP_Geometric(np.where(safe, 1.0, -1)).find_costs([start := end])[0]
        end = np.unravel_index(np.where(safe, far, -1).argmax(), safe.shape)
    line = graph.route_through_array(np.where(safe, (depth + 0.1) ** -2, -1), start, end)[0]
    short = min(len(line) // 6, 4)
    line = measure.approximate_polygon(np.array(line[short : len(line) - short]), 1.5)
    return (line + [span.start for span in box]).tolist()


def line_around(piece):
    """Corners just inside its outline, which they follow to within 1.5 pixels."""
    inner = np.pad(ndi.binary_erosion(piece, border_value=1), 1)
    line = max(measure.find_contours(inner, 0.5), key=len) - 1
    corners = measure.approximate_polygon(line, 1.5)[:-1].clip(0, np.subtract(piece.shape, 1))
    # napari closes the loop once the mouse is near its start again.
    gaps = np.sort(np.linalg.norm(corners[:, None] - corners, axis=2))[:, 1]
    return np.roll(corners, -gaps.argmax(), axis=0).tolist()


class Neurite:
    """Pixels within 2 of the true outline do not count: the truth runs along the membrane."""

    def __init__(self, truth):
        self.truth, self.start = truth, len(truth) // 2
        self.judged = np.array([robot.judged(p) if p.any() else ~p for p in truth])
        self.sure = truth & self.judged
        self.slices = np.flatnonzero(truth.any(axis=(1, 2)))
        self.stroked, self.looped, self.given_up = np.zeros((3, *truth.shape), bool)
        self.keys = {self.start}

    def iou(self, mask):
        return np.count_nonzero(mask & self.sure) / np.count_nonzero(mask & self.judged | self.sure)

    def wrong(self, labels, z):
        return ((labels[z] > 0) != self.truth[z]) & self.judged[z]

    def next_error(self, mask):
        """A slice, and the patch on it. Thin fringes come last."""
        wrong = (mask != self.truth) & self.judged & ~self.given_up
        if not wrong.any():
            return None
        box = robot.box_around(wrong, 0)
        core = ndi.binary_erosion(wrong[box], ndi.generate_binary_structure(2, 1)[None])
        core = core if core.any() else wrong[box]
        errors, error = measure.label(core * (1 + mask[box]), connectivity=1), np.zeros_like(wrong)
        error[box] = errors == np.bincount(errors[core]).argmax()
        areas = error.sum(axis=(1, 2))
        clear = np.flatnonzero(areas >= min(areas.max() / 3, CLEAR_ERROR))
        z = int(clear[abs(clear - self.start).argmin()])
        return z, ndi.binary_dilation(robot.largest(error[z]), iterations=2, mask=wrong[z])


def trace(user, neurite, most_gestures):
    z, true = neurite.start, neurite.truth[neurite.start]
    user.paint(*((z, *point) for point in line_along(robot.largest(true), true)))
    for _ in range(3):
        if robot.iou(outline := user.labels[z] > 0, true) < FIRST_AIM:
            mend(user, neurite, z, robot.worst_error(outline, true)[0])
    user.key("H", (z, 0, 0))
    repairs = 0
    while neurite.iou(before := user.labels > 0) < AIM and user.gestures.total() < most_gestures:
        if (error := neurite.next_error(before)) is None:
            break
        mend(user, neurite, *error)
        now, repairs = user.labels > 0, repairs + 1
        due = repairs >= REPAIRS_PER_FOLLOW or is_stuck(neurite, before, now, *error)
        if due and neurite.iou(now) < AIM:
            user.key("H", (error[0], 0, 0))
            repairs = 0
    user.key("N")
    return neurite.iou(user.labels > 0)


def is_stuck(neurite, before, now, z, patch):
    """Whether a gross error was mended, and is still there on an unchanged slice next to it."""
    beside = {z - 1, z + 1} & set(range(len(now))) - neurite.keys
    return patch.sum() > neurite.sure[z].sum() / 4 and any(
        np.array_equal(now[k], before[k])
        and (neurite.wrong(now, k) & patch).sum() > patch.sum() / 3
        for k in beside
    )


def mend(user, neurite, z, patch):
    outline, true, steps = user.labels[z] > 0, neurite.truth[z], user.steps
    wrong, surplus = neurite.wrong(user.labels, z), outline[patch].any()
    last = int(np.clip(z, *neurite.slices[[0, -1]]))
    if z != last and user.labels[last].any():
        user.end_at(last, 1 if z > last else -1)
        return
    profile = touched(true, touched(outline, patch) if surplus else patch)
    profile = robot.largest(profile) if profile.any() else profile
    faults = wrong & (profile | touched(outline, profile))

    def draw_round():
        if profile.sum() < SMALLEST_LOOP or (neurite.looped[z] & profile).any():
            return False
        leaking = touched(outline, profile)
        leaking &= (leaking & wrong).sum() > profile.sum() / 10
        user.encircle([(z, *point) for point in line_around(profile)], leaking)
        neurite.looped[z] |= profile
        return True

    hard = surplus or patch.sum() < ONE_FAULT * faults.sum() or (neurite.stroked[z] & profile).any()
    if not ((hard or user.prefers_loops) and draw_round()):
        line = line_along(patch, ~true if surplus else true)
        user.paint(*((z, *point) for point in line), ink=2 if surplus else 1)
        neurite.stroked[z] |= profile
    neurite.keys.add(z)
    if neurite.wrong(user.labels, z).sum() >= wrong.sum() and not draw_round():
        for _ in range(user.steps - steps):
            user.key("Ctrl+Z")
        neurite.given_up[z] |= patch
