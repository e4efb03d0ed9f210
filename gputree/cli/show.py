"""gputree show, and the short view of a model that `train` and `demo` print."""

from pathlib import Path
from typing import Any

import numpy as np

import gputree
from gputree.cli.files.writing import check_destination
from gputree.cli.models import load_model
from gputree.cli.terminal import counted, print_table, printable

_OUTLINE_NODES = 50  # about a screen of lines
_OUTLINE_COLUMNS = 10


def run(
    model: Path,
    rules: bool,
    importances: bool,
    picture: Path | None,
    max_depth: int | None,
    tree: int | None,
) -> None:
    check_destination(picture, model)
    if rules and max_depth is not None:
        raise ValueError("--max-depth does not apply to --rules: each rule runs to its leaf")
    estimator = load_model(model)
    is_ensemble = len(estimator.model_.trees) > 1
    if not (rules or importances or picture):
        print(f"{summary(estimator)}\n")
        if is_ensemble and tree is None:
            print_importances(estimator)
            print("\nGive --tree 0 to see the first tree")
        else:
            check_tree_number(estimator, tree)
            print(gputree.export_text(estimator, max_depth=max_depth, tree=tree), end="")
    if rules or picture:
        check_tree_number(estimator, tree)
    if rules:
        print(gputree.export_rules(estimator, stops=True, tree=tree), end="")
    if importances:
        print_importances(estimator)
    if picture:
        gputree.plot_tree(estimator, path=picture, max_depth=max_depth, tree=tree)
        print(f"Wrote {printable(picture)}")


def check_tree_number(estimator: Any, tree: int | None) -> None:
    n_trees = len(estimator.model_.trees)
    if (tree is None and n_trees > 1) or (tree or 0) >= n_trees:
        raise ValueError(
            f"the model has {counted(n_trees, 'tree')}: give --tree, from 0 to {n_trees - 1}"
        )


def summary(estimator: Any) -> str:
    model = estimator.model_
    facts = [counted(len(model.trees), "tree")] if model.combine != "single" else []
    facts.append(counted(sum(tree.n_leaves for tree in model.trees), "leaf", "leaves"))
    facts.append(f"depth {max(tree.max_depth for tree in model.trees)}")
    if pruning := getattr(estimator, "pruning", None):
        facts.append(f"{pruning} pruning")
    target = f" of {printable(model.target)}" if model.target else ""
    return f"{type(estimator).__name__}{target}: {', '.join(facts)}"


def print_outline(estimator: Any) -> None:
    """As many levels of a tree as fit a screen, or the leading columns of an ensemble."""
    trees = estimator.model_.trees
    if len(trees) > 1:
        print_importances(estimator, _OUTLINE_COLUMNS)
        return
    n_levels = max(sum(layer.stop <= _OUTLINE_NODES for layer in trees[0].layers), 2)
    print(gputree.export_text(estimator, max_depth=n_levels - 2), end="")
    if n_levels < len(trees[0].layers):
        print("(gputree show prints the whole tree)")
    elif trees[0].n_nodes == 1 and getattr(estimator, "pruning", None):
        print("(no test is left after pruning: try --pruning none)")


def print_importances(estimator: Any, at_most: int | None = None) -> None:
    names, shares = estimator.model_.schema.names, estimator.feature_importances_
    order = np.argsort(-shares, kind="stable")[:at_most]
    rows = [[names[i], f"{shares[i]:.4f}", "#" * round(40 * shares[i])] for i in order]
    print_table([["column", "importance", ""], *rows], "<><")
