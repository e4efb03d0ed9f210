"""The methods that need only the tree, against brute force."""

import math
from dataclasses import replace

import numpy as np
import pytest

from gputree.pruning.cost_complexity import prune_at, pruning_path
from gputree.pruning.mdl import prune_mdl
from gputree.pruning.pessimistic import estimated_errors, prune_pessimistic
from tests.pruning.trees import cheapest_pruning, random_tree, tree_of_shape

TREES = [random_tree(seed) for seed in range(40)]


def errors(tree):
    return np.rint(tree.weight * (1 - tree.value.max(axis=1)))


def test_estimated_errors_are_quinlans():
    # The error rates of the voting example in "C4.5: Programs for Machine Learning".
    weight = np.array([6.0, 9, 1])
    rates = estimated_errors(weight, np.zeros(3)) / weight
    assert rates == pytest.approx([0.206, 0.143, 0.750], abs=1e-3)


def test_estimated_errors_at_the_edges():
    weight, wrong = np.array([[0, 0], [0.5, 0.2], [3, 2.6], [10, 0], [10, 0.25], [10, 1]]).T
    empty, light, hopeless, none, quarter, one = estimated_errors(weight, wrong)
    assert (empty, hopeless) == (0, 3)
    assert light == pytest.approx(0.8 * 0.5 * (1 - 0.25**2) + 0.2)
    assert quarter == pytest.approx(0.75 * none + 0.25 * one)


def test_the_bound_lies_z_standard_errors_above_the_observed_rate():
    rate = estimated_errors(np.array([40.0]), np.array([7.0]), 0.05)[0] / 40
    assert (rate - 7.5 / 40) / math.sqrt(rate * (1 - rate) / 40) == pytest.approx(1.644853627)


@pytest.mark.parametrize("confidence", [0.25, 0.01])
def test_pessimistic_pruning_follows_the_recursive_rule(confidence):
    def visit(tree, node, to_leaf):
        as_leaf = estimated_errors(tree.weight, errors(tree), confidence)[node]
        as_subtree = sum(visit(tree, child, to_leaf) for child in tree.children(node))
        to_leaf[node] = tree.is_leaf[node] or as_leaf <= as_subtree + 0.1
        return as_leaf if to_leaf[node] else as_subtree

    for tree in TREES:
        visit(tree, 0, to_leaf := np.zeros(tree.n_nodes, bool))
        assert prune_pessimistic(tree, confidence).same_as(tree.collapsed(to_leaf))


@pytest.mark.parametrize("tree", TREES)
def test_mdl_finds_the_shortest_description(tree):
    def length(leaves, tests):
        alike = [(tree.feature == tree.feature[node]).sum() for node in tests]
        coding = [math.log(n) if tree.n_levels[t] else 1 for t, n in zip(tests, alike, strict=True)]
        return len(leaves) + len(tests) + sum(coding) + errors(tree)[leaves].sum()

    assert prune_mdl(tree).same_as(cheapest_pruning(tree, length))


@pytest.mark.parametrize("prune", [prune_mdl, prune_pessimistic])
def test_normalised_weights_prune_as_unit_weights_do(prune):
    sizes = [prune(tree).n_nodes for tree in TREES]
    assert sizes == [prune(replace(t, weight=t.weight / t.weight[0])).n_nodes for t in TREES]
    assert len(set(sizes)) > 3


def test_rows_that_stop_at_a_test_are_no_gain():
    # Both children are as mixed as the root, which keeps 80 of its 100 rows.
    tree = replace(
        tree_of_shape([2, 0, 0], np.random.default_rng(0)),
        value=np.full((3, 2), [0.7, 0.3]),
        weight=np.array([100.0, 10, 10]),
        n_rows=np.array([100, 10, 10]),
        impurity=np.full(3, 0.42),
    )
    for pruned in prune_mdl(tree), prune_pessimistic(tree), prune_at(tree, 1e-9):
        assert pruned.n_nodes == 1
    assert pruning_path(tree).impurities == pytest.approx([0.42, 0.42])


@pytest.mark.parametrize("tree", TREES[:20])
def test_every_step_of_the_path_is_the_cheapest_subtree(tree):
    path, risk = pruning_path(tree), tree.weight * tree.impurity / tree.weight[0]
    between = (path.alphas[1:] + path.alphas[:-1]) / 2
    for alpha in [*path.alphas[1:], *between]:
        best = cheapest_pruning(tree, lambda leaves, _, a=alpha: (risk[leaves] + a).sum())
        assert prune_at(tree, alpha).same_as(best)
        assert tree.collapsed(path.test_alphas <= alpha).same_as(best)
        step = np.searchsorted(path.alphas, alpha, "right") - 1
        impurity = (best.weight * best.impurity)[best.is_leaf].sum() / best.weight[0]
        assert path.impurities[step] == pytest.approx(impurity)


@pytest.mark.parametrize(
    "shape",
    [[0], [2, *[0, 2] * 3_000, 0, 0], np.repeat([2, 0], [2**16 - 1, 2**16])],
    ids=["leaf", "deep", "wide"],
)
def test_extreme_shapes(shape):
    tree = tree_of_shape(shape, np.random.default_rng(0))
    path = pruning_path(tree)
    middle = path.alphas[len(path.alphas) // 2]
    assert prune_at(tree, middle).same_as(tree.collapsed(path.test_alphas <= middle * (1 + 1e-9)))
    assert path.impurities[-1] == pytest.approx(tree.impurity[0])
    useless = replace(tree, value=np.broadcast_to(tree.value[0], tree.value.shape))
    assert prune_mdl(useless).n_nodes == prune_pessimistic(useless).n_nodes == 1
