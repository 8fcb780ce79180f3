import itertools
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage as ndi

from napari_graphcut_priors.base.control import Cancelled
from napari_graphcut_priors.mincut import BinaryEnergy, Sites, minimize, neighbourhood

seeded = settings(max_examples=120, derandomize=True, deadline=None)
TINY = [((3, 3), 4), ((2, 5), 8), ((3, 3), 16), ((5, 1), 8), ((4, 2), 16)]
TINY += [((2, 2, 2), count) for count in (6, 18, 26)]
LARGER = [((40, 37), count) for count in (4, 8, 16)] + [((9, 11, 10), n) for n in (6, 18, 26)]
SOLVERS = ["kernel", "pymaxflow", "auto"]


class Problem:
    """A random energy, and the same costs as plain lists for brute force. Ties are common."""

    def __init__(self, grid, seed, band, extras, forbidden):
        shape, count = grid
        rng = np.random.default_rng(seed)
        mask = rng.random(shape) < 0.8 if band else np.ones(shape, bool)
        sites = Sites(shape, mask if band else None)
        self.energy = energy = BinaryEnergy(sites)
        numbers = np.arange(sites.count).reshape(sites.values_shape)
        number_at = {tuple(at): n for n, at in enumerate(np.argwhere(mask).tolist())}
        unary = rng.integers(-9, 10, numbers.shape) * (rng.random(numbers.shape) < rng.random())
        energy.add_unary("unary", unary)
        self.unary, self.arcs = list(unary.ravel()), []
        for offset in neighbourhood(count, (1,) * len(shape)):
            ends = [
                (n, number_at[to])
                for at, n in number_at.items()
                if (to := tuple(np.add(at, offset).tolist())) in number_at
            ]
            forward, backward = rng.integers(0, 3, (2, len(ends))).astype(float)
            forward[rng.random(len(ends)) < forbidden] = np.inf
            pairs_shape = numbers[sites.pairs(offset)[0]].shape
            energy.add_pairs(
                "pairs", offset, *(w.reshape(pairs_shape) for w in (forward, backward))
            )
            for (tail, head), ahead, back in zip(ends, forward, backward, strict=True):
                self.arcs += [(tail, head, ahead), (head, tail, back)]
        if extras:
            cost = rng.integers(-9, 10, 2)
            energy.add_nodes("extra", cost)
            self.unary += list(cost)
            tails, heads = rng.integers(0, energy.node_count, (2, 8))
            cost = rng.choice([1, 4, np.inf], 8)
            energy.add_arcs("extra", tails, heads, cost)
            self.arcs += zip(tails, heads, cost, strict=True)
        self.marks = rng.choice(3, numbers.shape, p=[0.9, 0.05, 0.05])
        energy.fix(self.marks == 1, self.marks == 2)

    def brute_force(self):
        states = np.array(list(itertools.product([False, True], repeat=len(self.unary))))
        cost = states @ np.array(self.unary, float)
        for tail, head, weight in self.arcs:
            cost[states[:, tail] & ~states[:, head]] += weight
        for node, mark in enumerate(self.marks.flat):
            if mark:
                cost[states[:, node] != (mark == 1)] = np.inf
        return cost.min(), min(states[cost == cost.min()], key=np.sum)


@seeded
@given(st.sampled_from(TINY), st.integers(0, 9999), st.booleans(), st.booleans(), st.booleans())
def test_solvers_find_the_smallest_optimum_of_brute_force(grid, seed, band, extras, forbids):
    problem = Problem(grid, seed, band, extras, 0.2 * forbids)
    least, nodes = problem.brute_force()
    for solver in SOLVERS:
        if least == np.inf:
            with pytest.raises(ValueError, match="contradict"):
                minimize(problem.energy, solver=solver)
            continue
        cut = minimize(problem.energy, solver=solver)
        assert np.array_equal(np.append(cut.inside, cut.extra), nodes)
        assert sum(problem.energy.score(cut.inside, cut.extra).values()) == least


@settings(seeded, max_examples=30)
@given(st.sampled_from(LARGER), st.integers(0, 9999), st.booleans())
def test_solvers_agree_on_larger_graphs(grid, seed, band):
    energy = Problem(grid, seed, band, False, 0).energy
    ours, reference = (minimize(energy, solver=s).inside for s in ("kernel", "pymaxflow"))
    assert np.array_equal(ours, reference)


def long_paths(size):
    """Two far marks and no unary costs, so that the kernel needs many slices of work."""
    texture = ndi.gaussian_filter(np.random.default_rng(0).normal(size=(size, size)), 2)
    energy = BinaryEnergy(Sites(texture.shape))
    for offset in neighbourhood(8, (1, 1)):
        energy.add_pairs("pairs", offset, np.exp(5 * texture[energy.sites.pairs(offset)[0]]))
    column = np.arange(size)
    energy.fix(column == 0, column == size - 1)
    return energy


def test_a_resumed_kernel_matches_the_reference():
    energy, polls = long_paths(200), []
    cut = minimize(energy, cancel=lambda: polls.append(1))
    assert len(polls) > 2
    assert np.array_equal(cut.inside, minimize(energy, solver="pymaxflow").inside)


def test_cancel_stops_the_kernel_midway():
    answers = iter([False, False, True])
    with pytest.raises(Cancelled):
        minimize(long_paths(200), cancel=lambda: next(answers))


def test_the_kernel_lets_other_threads_run(monkeypatch):
    from napari_graphcut_priors.mincut import flow

    energy, advance, turns, seen = long_paths(200), flow._advance, [0], []
    minimize(energy)

    def watched(*args):
        before = turns[0]
        done = advance(*args)
        seen.append(turns[0] - before)
        return done

    monkeypatch.setattr(flow, "_advance", watched)
    solver = threading.Thread(target=minimize, args=[energy])
    solver.start()
    while solver.is_alive():
        turns[0] += 1
    assert advance.targetoptions["nogil"]
    assert any(seen)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_constraint_holds_against_any_total_cost(solver):
    """5,000 sites pull on one forbidden pair: together more than an int32 capacity."""
    energy = BinaryEnergy(Sites((1, 5000)))
    energy.add_unary("pull", -1e30)
    energy.add_pairs("chain", (0, 1), np.inf, 0)
    energy.fix(outside=np.arange(5000) == 4999)
    assert not minimize(energy, solver=solver).inside.any()


def test_rounding_stays_within_the_stated_tolerance():
    cost = np.array([[1e3, -1e-3, 1e-3, -1e-9]])
    energy = BinaryEnergy(Sites(cost.shape))
    energy.add_unary("unary", cost)
    cut = minimize(energy)
    assert cut.inside.tolist() == [[False, True, False, False]]
    assert 1e-9 < cut.resolution / 2 < 1e-4


@pytest.mark.parametrize("cost", [np.nan, -1.0, -np.inf])
def test_a_cost_that_no_cut_can_express_names_its_term(cost):
    with pytest.raises(ValueError, match="'odd'"):
        BinaryEnergy(Sites((2, 2))).add_pairs("odd", (0, 1), cost)


def test_an_oversized_graph_is_refused_before_it_is_built():
    energy = BinaryEnergy(Sites((400, 400, 400)))
    for offset in neighbourhood(26, (1, 1, 1)):
        energy.add_pairs("pairs", offset, 1)
    with pytest.raises(ValueError, match="smaller part"):
        minimize(energy)


@pytest.mark.parametrize(("ndim", "count"), [(2, 4), (2, 8), (2, 16), (3, 6), (3, 18), (3, 26)])
def test_neighbourhoods(ndim, count):
    lengths = neighbourhood(count, (5, 1, 1)[:ndim])
    assert 2 * len(lengths) == count
    assert lengths[(1, 0, 0)[:ndim]] == 5


@pytest.mark.parametrize("seed", range(12))
def test_slabs_on_threads_give_the_same_cut(seed, monkeypatch):
    from napari_graphcut_priors.mincut import flow, network

    monkeypatch.setattr(flow, "_LEAST_SLAB", 10)
    monkeypatch.setattr(network, "_LEAST_HALF", 10)
    monkeypatch.setattr(flow, "thread_count", lambda: 2 + seed % 3)
    rng, shape = np.random.default_rng(seed), [(90, 30), (50, 8, 9)][seed % 2]
    energy = BinaryEnergy(Sites(shape))
    energy.add_unary("unary", rng.normal(size=shape) * (rng.random(shape) < [1, 0.02][seed // 6]))
    for offset in neighbourhood(None, (1,) * len(shape)):
        size = energy.fixed_inside[energy.sites.pairs(offset)[0]].shape
        energy.add_pairs("pairs", offset, *rng.random((2, *size)) * [0.5, 0.03][seed // 6])
    ours, theirs = (minimize(energy, solver=name).inside for name in ("kernel", "pymaxflow"))
    assert np.array_equal(ours, theirs)
