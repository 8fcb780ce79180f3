"""Generated rings with their labels: 0 around a ring, 1 in its wall and 2 within it.

`fibres` packs many thin sheaths, as in a nerve. `wall_pair` draws two neighbouring slices through
one hollow organ or vessel, among tissues of which some look like its wall.
"""

import numpy as np
from scipy import ndimage as ndi

from napari_graphcut_priors.cues.layers.rings import WALL_RADIUS
from napari_graphcut_priors.image.filters import blur
from napari_graphcut_priors.models.views import SIDE

_ORDERS = np.arange(1, 7)
_TURN = np.linspace(-np.pi, np.pi, 129)


def _noise(rng, shape, sigma):
    field = blur(rng.standard_normal(shape, np.float32), round(sigma, 1))
    return (field - field.mean()) / field.std()


def _between(rng, low, high):
    """Uniform on a logarithmic scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _waves(rng, size, fall=1.5):
    """A smooth periodic function at the angles `_TURN`."""
    phases = np.outer(_TURN, _ORDERS) + rng.uniform(0, 7, len(_ORDERS))
    return np.cos(phases) @ (
        size * rng.normal(size=len(_ORDERS)) / _ORDERS.clip(2) ** fall * 2**fall
    )


def _polar(shape, centre):
    """Each pixel's distance from `centre`, and the index of its angle in `_TURN`."""
    y, x = np.arange(shape[0])[:, None] - centre[0], np.arange(shape[1]) - centre[1]
    return np.hypot(y, x), np.rint((np.arctan2(y, x) + np.pi) * 64 / np.pi).astype(int)


def _over(image, grey, depth, softness=1.0):
    """Paint `grey` where `depth` is positive."""
    image += (grey - image) * (depth / softness + 0.5).clip(0, 1)


def _photographed(rng, image, sharpness, noise, grain):
    image = blur(image, sharpness) * np.exp(rng.uniform(0, 0.2) * _noise(rng, image.shape, 20))
    return image + noise * _noise(rng, image.shape, grain) * (0.5 + 0.7 * image.clip(0))


def fibres(rng, side=160):
    shape, usual = (side, side), _between(rng, 6, 17)
    around, within = rng.uniform(0, 0.6), rng.uniform(0, 0.45)
    image = around + rng.uniform(0, 0.12) * _noise(rng, shape, _between(rng, 3, 14))
    rough = (_noise(rng, shape, 10) + rng.normal(0.3, 0.7)).clip(0, 1)
    image += rng.uniform(0, 0.22) * rough * _noise(rng, shape, _between(rng, 0.8, 3))
    if rng.random() < 0.4:  # membranes of other cells
        lines = np.exp(-((_noise(rng, shape, _between(rng, 2, 7)) / 0.2) ** 2))
        image += rng.uniform(-0.2, 0.35) * lines
    labels, room = np.zeros(shape, np.uint8), np.full(shape, 99.0)
    room[_noise(rng, shape, 16) > rng.uniform(0.6, 3)] = 0
    fine, coarse = _noise(rng, shape, _between(rng, 0.7, 2)), _noise(rng, shape, 4)
    ratio, crooked, varied = (
        rng.uniform(0.55, 0.87),
        _between(rng, 0.03, 0.15),
        rng.uniform(0.05, 0.4),
    )
    seam, squeeze, organelles = (
        rng.uniform(-0.4, 0.7),
        rng.uniform(0.75, 1.1),
        rng.uniform(0, 1) ** 2,
    )
    clinging, lined = rng.uniform(-0.3, 1), max(rng.uniform(-0.15, 0.7), 0)
    radii = usual * np.exp(
        rng.normal(-0.2, rng.uniform(0.3, 0.6), int(_between(rng, 4e3, 2e4) / usual**2) + 2)
    )
    for radius in np.sort(radii.clip(3.2, 45))[::-1]:
        places = np.flatnonzero(room > squeeze * radius)
        if not len(places):
            continue
        places = rng.choice(places, rng.integers(1, 12))
        centre = np.array(divmod(places[room.take(places).argmin()], side)) + rng.random(2)
        first = (centre - 1.5 * radius - 25).clip(0).astype(int)
        box = tuple(
            slice(a, int(c + 1.5 * radius + 25)) for a, c in zip(first, centre, strict=True)
        )
        part = image[box]
        distance, angle = _polar(part.shape, centre - first)
        depth = radius * np.exp(_waves(rng, crooked))[angle] - distance
        free = room[box].copy()
        room[box] = np.minimum(free, -depth)
        depth = -np.logaddexp(-depth / 1.5, -(free + 1) / 1.5) * 1.5  # flattened by its neighbours
        grey = max(np.exp(rng.normal(-0.1, varied)), within + 0.15, around + 0.05)
        wall = grey * (1 + varied * 0.3 * coarse[box] + 0.05 * fine[box])
        if rng.random() < 0.14:  # a solid body, or a cell with only a membrane
            if rng.random() < 0.5:
                _over(part, wall * rng.uniform(0.4, 1), depth)
            else:
                _over(part, around + rng.uniform(0, 0.25), depth)
                _over(part, around * rng.uniform(0.3, 1.2) + 0.05 * fine[box], depth - 1)
            continue
        thick = (1 - np.clip(rng.normal(ratio, 0.06), 0.35, 0.9)) * radius**0.7 * usual**0.3
        thick = (thick * np.exp(_waves(rng, 0.1, 0.8))).clip(1.3, 0.7 * radius)[angle]
        if radius > 9 and rng.random() < 0.25:  # split lamellae
            split = np.exp(-((depth - thick * rng.uniform(0.3, 0.7)) ** 2)) * (coarse[box] > 0)
            wall = wall * (1 - rng.uniform(0.2, 0.7) * split)
        if rng.random() < clinging:  # cytoplasm of the cell that made the sheath
            coat = (_waves(rng, 1.5, 1) + rng.uniform(0, 2))[angle] + depth
            _over(part, grey * rng.uniform(0.45, 0.85) + 0.1 * fine[box], np.minimum(coat, free), 2)
        part *= 1 - max(seam, 0) * np.exp(-((depth + 0.3) ** 2))
        _over(part, wall, depth)
        inside = min(within + rng.normal(0, 0.07), grey - 0.15) + 0.1 * organelles * fine[box]
        inside += organelles * rng.uniform(0, 0.9) * (coarse[box] + fine[box] / 2 - 1.2).clip(0, 1)
        if rng.random() < 0.15:  # shrunken from its sheath
            inside += rng.uniform(0.1, 0.35) * (depth - thick - 2).clip(0, 1)
        lining = np.exp(-(depth - thick).clip(0) / rng.uniform(0.7, 2.5))
        inside += (grey - inside) * lined * lining * (1 + 0.3 * coarse[box]).clip(0, 1.3)
        _over(part, inside, depth - thick, rng.uniform(1, 2))
        labels[box][depth > 0] = 1
        labels[box][depth > thick] = 2
    if rng.random() < 0.8:  # electrons and light scatter, so bright matter glows into the dark
        glow = np.maximum(blur(image, round(rng.uniform(1, 2.5), 1)) - image, 0)
        image += rng.uniform(0.5, 1.3) * glow * (labels != 1)
    if rng.random() < 0.3:  # relief, lit from one side
        image += np.tensordot(rng.normal(0, 0.7, 2), np.gradient(blur(image, 1.5)), 1)
    image = _photographed(
        rng, image, rng.uniform(0.4, 1.4), _between(rng, 0.015, 0.15), rng.uniform(0.3, 0.8)
    )
    return image.clip(rng.uniform(-0.2, 0.1), rng.uniform(0.9, 1.8)), labels


def wall_pair(rng):
    """Two images, their labels, and for each the signed depths within its two borders."""
    shape = (SIDE,) * 2
    crooked = _between(rng, 0.015, 0.07) * (2 if rng.random() < 0.1 else 1)
    outer = WALL_RADIUS * np.exp(rng.normal(0, 0.07) + _waves(rng, crooked, 2))
    thick = WALL_RADIUS * _between(rng, 0.13, 0.7) * np.exp(_waves(rng, rng.uniform(0.03, 0.13), 2))
    if rng.random() < 0.04:
        thick = thick + 99  # solid
    centre = SIDE / 2 - 0.5 + rng.normal(0, 1, 2)
    wall, within = rng.uniform(0.08, 0.45), rng.uniform(0.6, 1)
    greys = np.where(
        rng.random(5) < 0.35, wall + rng.normal(0, 0.05, 5), rng.uniform(0, 1, 5) ** 1.5
    )
    fields = np.array([_noise(rng, shape, s) for s in (9, 9, 7, 4, 1.8, 1.0, 1.5)])
    cluttered = rng.random() < 0.8
    side, reach, rim = (
        rng.uniform(-np.pi, np.pi),
        rng.uniform(-6, 24),
        _waves(rng, 1.5) + rng.normal(0, 1.5),
    )
    lumps = [
        (rng.integers(129), rng.uniform(0, 0.45), rng.uniform(0.08, 0.27))
        for _ in range(rng.integers(5))
    ]
    fringe, rim_grey = rng.uniform(0, 0.35) * np.exp(_waves(rng, 0.4)), rng.uniform(0.5, 1.3)
    sharpness, noise = rng.uniform(0.4, 1.2), _between(rng, 0.01, 0.09)
    shading = rng.normal(0, 0.008, 2)
    seam, patchy = rng.uniform(-0.5, 0.7), rng.uniform(0, 0.06)
    images, depths, softness = [], [], rng.uniform(1, 2.5)
    # People draw a wall within its blurred edges, and leave its loose lining to the inside.
    margin, lining = cluttered * rng.normal(0.35, 0.35), cluttered * rng.uniform(0, 0.5) ** 1.5
    for second in (False, True):
        ended = second and rng.random() < 0.1
        if second:
            pace = _between(rng, 0.3, 1.8)
            growth = np.clip(pace * rng.normal(-0.05, 0.11), -0.6, 0.25)
            outer = outer * np.exp(growth + _waves(rng, 0.02 * pace, 2))
            thick = thick * np.exp(
                rng.normal(0.15 * growth, 0.09 * pace) + _waves(rng, 0.05 * pace, 2)
            )
            centre = centre + pace * rng.standard_t(4, 2).clip(-5, 5) * 1.2
            fresh = np.array([_noise(rng, shape, s) for s in (9, 9, 7, 4, 1.8, 1.0, 1.5)])
            turn = np.minimum(pace * np.array([0.3, 0.3, 0.4, 0.6, 1, 1, 1]), 1.5)[:, None, None]
            fields = fields * np.cos(turn) + fresh * np.sin(turn)
            reach, rim = reach * np.exp(2 * growth), rim + _waves(rng, 0.6 * pace)
            lumps = [(a, d + rng.normal(0, 0.1), s * rng.uniform(0.3, 1.4)) for a, d, s in lumps]
            within, wall = (
                within * np.exp(rng.normal(0.4 * growth, 0.06)),
                wall * np.exp(rng.normal(0, 0.1)),
            )
            within, softness = max(within, wall + 0.12), softness + 7 * abs(growth) * rng.random()
        distance, angle = _polar(shape, centre)
        depth, radius = outer[angle] - distance, max((outer - thick).mean(), 0)
        inner = depth - thick[angle]
        image = np.full(shape, greys[0], np.float32)
        for field, grey, level in zip(fields, greys[1:], (0.2, 0.5, 0.9, 1.4), strict=False):
            image *= 1 - max(seam, 0) * np.exp(-((6 * (field - level)) ** 2))
            _over(image, grey, 6 * (field - level))
        image += 1.5 * patchy * fields[6]
        if cluttered:
            image *= np.exp(rng.uniform(0, 0.15) * fields[4])
            _over(image, rim_grey, rim[angle] + depth + np.minimum(rim[angle], 0) * 3)
            away = np.abs((_TURN - side + np.pi) % (2 * np.pi) - np.pi)
            chamber = (
                (reach * (1 - (away / 1.2) ** 2) - 20 * (reach < 0))[angle] + depth + fields[3]
            )
            _over(image, wall, chamber + 1.5)
            _over(image, within * (0.9 + 0.07 * fields[4]), chamber, 2)
            image *= 1 - max(seam, 0) * np.exp(-((depth + 0.5) ** 2)) * (chamber < 0) * (
                rim[angle] > 0
            )
        inside = within * (1 + patchy * fields[3])
        if cluttered:  # folds and lumps of the wall's tissue, which count as inside
            folds = (1 - inner / (fringe[angle] * radius + 0.1)).clip(0, 1) ** 0.5
            inside += (wall - inside) * folds * (0.4 + 0.3 * fields[5]).clip(0, 1)
            for at, inset, size in lumps:
                spot = (
                    (outer - thick)[at]
                    * (1 - inset)
                    * np.array([np.sin(_TURN[at]), np.cos(_TURN[at])])
                )
                _over(
                    inside,
                    wall + 0.05,
                    size * radius - _polar(shape, centre + spot)[0] + 0.7 * fields[4],
                    1.5,
                )
        if not ended:
            _over(image, wall + 0.6 * patchy * fields[3], depth + margin * softness / 1.7, softness)
            loose = np.minimum(lining * thick * np.exp(_waves(rng, 0.3, 1)), 0.4 * radius)
            _over(image, inside, inner - loose[angle], softness)
        else:  # it opens into other chambers, or has closed
            if (kind := rng.random()) < 0.35:
                _over(image, wall + 0.6 * patchy * fields[3], depth, softness)
                _over(image, inside, inner, softness)
                gap = _polar(
                    shape,
                    centre
                    + outer.mean() * rng.uniform(0.7, 1.2) * np.array([np.sin(side), np.cos(side)]),
                )[0]
                gap = outer.mean() * rng.uniform(0.8, 1.3) - gap + 2 * fields[3]
                _over(
                    image,
                    within * rng.uniform(0.7, 1),
                    np.minimum(gap, 9 * np.abs(fields[3]) - 0.5),
                    2,
                )
            elif kind < 0.65:
                other = _noise(rng, shape, rng.uniform(4, 7))
                _over(image, wall, depth + 4 * other)
                _over(
                    image, within, np.minimum(depth + 2 + 5 * fields[2], 7 * np.abs(other) - 1.2), 2
                )
            depth = inner = np.full(shape, -99.0)
        image *= np.exp(np.tensordot(shading, np.indices(shape) - SIDE / 2, 1))
        images.append(_photographed(rng, image, round(sharpness, 1), noise, rng.uniform(0.3, 0.9)))
        depths.append([depth, inner])
    return np.array(images, np.float32), np.array(depths, np.float16)


def wall_strokes(rng, depths):
    """A mask per class, of lines as people draw them: loops, arcs or dabs, roughly central."""
    depth, inner = depths.astype(np.float32)
    distance, angle = _polar(depth.shape, ndi.center_of_mass(depth > 0))

    def arcs(share):
        waves = _waves(rng, 1, 2) + 2 * np.cos(_TURN + rng.uniform(0, 7))
        return (waves <= np.quantile(waves, share))[angle]

    width = rng.uniform(0.4, 1.1)
    across = (0.5 + rng.normal(0, 0.07) + _waves(rng, rng.uniform(0.02, 0.1), 1)).clip(0.1, 0.9)[
        angle
    ]
    wall = np.abs(depth - across * (depth - inner)) < width
    wall &= arcs(min(rng.uniform(0.3, 1.7), 1)) & (depth > 0) & (inner < 0)
    level = inner.max() * (rng.uniform(0.2, 1) + _waves(rng, 0.1)).clip(0.12, 1)[angle]
    within = (np.abs(inner - level) < width) & arcs(min(rng.uniform(0.3, 1.3), 1))
    if rng.random() < 0.4 or not within.any():
        within = (np.abs(_noise(rng, depth.shape, 5)) < 0.15) | (distance < 1.5)
        within &= inner > inner.max() * rng.uniform(0.2, 0.7)
    around = np.abs(depth + (rng.uniform(3, 22) + _waves(rng, 2)).clip(2)[angle]) < width
    return np.array([around & arcs(rng.uniform(0, 1)), wall, within & (inner > 0)])
