"""Fit the classifier of `partition/linking.py`: whether fragments of two sections are one object.

    python -m training.fit_linking

Run it after `fit_agglomeration`, whose fragments it links.
"""

from itertools import pairwise

import numpy as np

from napari_graphcut_priors.image.picture import Picture
from napari_graphcut_priors.methods.dense.cue import find_cue
from napari_graphcut_priors.partition.linking import Section, alignment, overlaps
from napari_graphcut_priors.partition.watershed import WALL

from .fitting import cases, fit_in_rounds, overlap_table, parser_for, shares
from .stacks import generated, medulla, noisy_nuclei, sections, shapes

SOURCES = {medulla: 0.78, generated: 0.05, shapes: 0.09, noisy_nuclei: 0.08}


def pairs_met(rng, _):
    stack, truth, boundary = sections(SOURCES, rng)
    picture, ids = Picture(stack, boundary, (1, 1, 1)), np.unique(truth[truth > 0])
    if not len(ids) or (cue := find_cue(picture, picture.box, (None, None, None))) is None:
        return []
    divided, rows = [], []
    for z in range(len(stack)):
        maps, *_ = seen = cue.maps(cue.picture.slice(z))
        found = cue.fragments(seen, np.zeros(maps.dark.shape, np.int32))
        table = overlap_table(found.labels, truth[z], ids)
        mix = shares(table, np.bincount(found.labels.ravel()))[0]
        mix[found.owners == WALL] = np.nan  # leaves its pairs out
        divided.append((Section(found.labels, found.profile_of, maps.dark, maps.boundary), mix))
    for (before, first), (after, second) in pairwise(divided):
        ends, features, area = overlaps(before, after, alignment(before, after))
        same = (first[ends[:, 0]] * second[ends[:, 1]]).sum(1)
        rows.append(cases(features, same, np.sqrt(area)))
    return rows


def main():
    fit_in_rounds("linking", pairs_met, parser_for(__doc__, [130]).parse_args().images, 24, 1.0)


if __name__ == "__main__":
    main()
