"""SHAP values from the shap package's TreeExplainer."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gputree.export.binary import Fork, Leaf, binary_nodes
from gputree.export.fitted import encode, labels_of, model_of, optional_module
from gputree.model import BLEND, Model, Tree

MAX_DEPTH = 1000  # shap recurses in C
_EMPTY_SHARE = 1e-15  # of the tree's weight, for a leaf without rows: shap divides by weights


def shap_values(model: Any, X: Any) -> Any:
    """Return a `shap.Explanation` of the rows of `X`, by path-dependent Tree SHAP.

    A row's values and base value add up to `predict` for a regressor, to `predict_proba` for a
    tree or forest classifier, and to the raw scores for a boosted one.
    """
    fitted, matrix = model_of(model), encode(model, X)
    shap = optional_module("shap", "shap")
    for tree in fitted.trees:
        _check_explicable(fitted, tree, matrix)
    trees = [binary_nodes(tree) for tree in fitted.trees]
    described = [_describe(fitted, index, nodes) for index, nodes in enumerate(trees)]
    explainer = shap.TreeExplainer({"trees": described})

    values = np.empty((*matrix.shape, fitted.n_outputs))
    by_level = _LevelTests(trees)
    for rows, thresholds in by_level.groups(matrix):
        explainer.model.thresholds[by_level.places] = thresholds
        found = explainer.shap_values(matrix[rows], check_additivity=False)
        values[rows] = found.reshape(len(rows), *values.shape[1:])

    base = np.reshape(explainer.expected_value, -1)
    base = np.tile(base + fitted.baseline if fitted.combine == "sum" else base, (len(matrix), 1))
    several = fitted.n_outputs > 1
    return shap.Explanation(
        values if several else values[..., 0],
        base if several else base[:, 0],
        data=matrix,
        display_data=_displayed(fitted, matrix),
        feature_names=fitted.schema.names,
        output_names=list(map(str, labels_of(fitted))) if several else None,
    )


class _LevelTests:
    """shap knows only thresholds. But for rows that agree in every category, a test of a
    category is as good as a threshold of plus or minus infinity, and the values stay exact."""

    def __init__(self, trees: list[list[Leaf | Fork]]) -> None:
        found = [
            (index, place, node)
            for index, nodes in enumerate(trees)
            for place, node in enumerate(nodes)
            if isinstance(node, Fork) and node.codes
        ]
        self.places = [index for index, _, _ in found], [place for _, place, _ in found]
        tests: dict[tuple[int, float], list[int]] = {}
        for number, (_, _, node) in enumerate(found):
            for code in node.codes:
                tests.setdefault((node.feature, code), []).append(number)
        self._going_left = {key: np.array(numbers) for key, numbers in tests.items()}
        self._features = sorted({node.feature for _, _, node in found})

    def groups(self, matrix: np.ndarray) -> Iterator[tuple[list[int], np.ndarray]]:
        """Rows with the same categories, and the thresholds that send them the right way."""
        groups: dict[tuple[float, ...], list[int]] = {}
        for row, codes in enumerate(np.nan_to_num(matrix[:, self._features], nan=-1).tolist()):
            groups.setdefault(tuple(codes), []).append(row)
        for codes, rows in groups.items():
            thresholds = np.full(len(self.places[0]), -np.inf)
            for key in zip(self._features, codes, strict=True):
                thresholds[self._going_left.get(key, [])] = np.inf
            yield rows, thresholds


def _check_explicable(model: Model, tree: Tree, matrix: np.ndarray) -> None:
    if tree.max_depth > MAX_DEPTH:
        raise ValueError(f"shap cannot explain a tree over {MAX_DEPTH} deep: set max_depth")
    blends = (tree.missing_branch == BLEND) | (tree.default_branch == BLEND)
    for node in np.flatnonzero(blends).tolist():
        values = matrix[:, tree.feature[node]]
        unlisted = (tree.default_branch[node] == BLEND) & ~np.isin(values, tree.levels(node)[0])
        blended = np.where(np.isnan(values), tree.missing_branch[node] == BLEND, unlisted)
        if blended.any():
            raise ValueError(
                f"row {blended.argmax()} goes down every branch of a test on "
                f"{model.schema.names[tree.feature[node]]!r}, which Tree SHAP cannot follow: "
                "use shap.KernelExplainer on predict_proba"
            )


def _describe(model: Model, index: int, nodes: list[Leaf | Fork]) -> dict[str, np.ndarray]:
    """One tree as TreeExplainer takes it. It works out the values of the tests itself."""
    tree, n_nodes = model.trees[index], len(nodes)
    left, right, default, feature = np.full((4, n_nodes), -1)
    threshold, weight = np.zeros((2, n_nodes))
    values = np.zeros((n_nodes, model.n_outputs))
    outputs = index % model.n_outputs if model.combine == "sum" else slice(None)
    scale = len(model.trees) if model.combine == "mean" else 1
    for place, node in reversed(list(enumerate(nodes))):
        if isinstance(node, Leaf):
            values[place : place + 1, outputs] = tree.value[node.source] / scale
            own = tree.weight[node.source] if tree.is_leaf[node.source] else 0
            weight[place] = own or _EMPTY_SHARE * (tree.weight[0] or 1)
        else:
            left[place], right[place] = node.left, node.left + 1
            default[place] = node.left + (not node.missing_left)
            feature[place], threshold[place] = node.feature, node.threshold
            weight[place] = weight[node.left] + weight[node.left + 1]
    return {
        "children_left": left,
        "children_right": right,
        "children_default": default,
        "features": feature,
        "thresholds": threshold,
        "values": values,
        "node_sample_weight": weight,
    }


def _displayed(model: Model, matrix: np.ndarray) -> np.ndarray:
    """The cells with names in place of category codes, for shap's plots."""
    cells = matrix.astype(object)
    for feature, column in enumerate(model.schema.columns):
        if column.categorical:
            names = np.array([*column.levels, "other", "missing"], object)
            cells[:, feature] = names[np.nan_to_num(matrix[:, feature], nan=-1).astype(int)]
    return cells
