"""A tree as one rule per leaf."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from gputree.export.conditions import Condition, LevelSet, exits, uses
from gputree.export.fitted import check_count
from gputree.export.wording import BLEND_NOTE, STOP_NOTE, Wording
from gputree.model import STOP, Tree

# Each rule repeats the categories of every test above it, which long lists make ruinous.
LONG_LIST, MAX_LISTED = 100, 1_000_000


def export_rules(
    model: Any,
    *,
    format: Literal["text", "table"] = "text",
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[str] | None = None,
    stops: bool = False,
    max_levels: int | None = None,
    tree: int | None = None,
) -> str | list[dict[str, Any]]:
    """Return one rule per leaf, with the tests on each column merged into one condition.

    "text" gives a line per rule. "table" gives a dict per rule, ready for a data frame, with the
    keys `leaf` (as in `apply`), `conditions`, `prediction`, `rows`, `support` (the share of the
    training weight), and `confidence` (the class's share in the leaf) or `std` (of the target).
    `stops` adds the rules for rows that end at an ID3 test. `max_levels` shortens lists of
    categories to that many names. `tree` picks a tree of an ensemble.
    """
    if format not in ("text", "table"):
        raise ValueError(f"format must be 'text' or 'table', not {format!r}")
    check_count("max_levels", max_levels, 1)
    words = Wording(model, tree, feature_names, class_names, max_levels=max_levels)
    if max_levels is None:
        _check_lists(words, stops)
    rules = [_rule(words, node, path) for node, path in _paths(words.tree, stops)]
    if format == "table":
        if words.has_proportions and class_names is not None:
            for rule in rules:
                rule["prediction"] = list(class_names)[words.tree.value[rule["leaf"]].argmax()]
        return rules
    lines = [_line(words, rule) for rule in rules]
    if words.blends:
        lines.append(BLEND_NOTE)
    if uses(words.tree, STOP) and not stops:
        lines.append(f"{STOP_NOTE} stops=True lists those rules too.")
    return "\n".join(lines) + "\n"


def _paths(tree: Tree, stops: bool) -> Iterator[tuple[int, dict[int, Condition]]]:
    """Each node where a row can end, from left to right, with one condition per feature."""
    pending: list[tuple[int, bool, dict[int, Any]]] = [(0, False, {})]
    while pending:
        node, stopped, path = pending.pop()
        if stopped or tree.is_leaf[node]:
            yield node, path
            continue
        feature = int(tree.feature[node])
        for way, condition in reversed(exits(tree, node).items()):
            merged = path[feature] & condition if feature in path else condition
            if way >= 0:
                pending.append((int(tree.first_child[node]) + way, False, path | {feature: merged}))
            elif way == STOP and stops and (merged.missing or not merged.no_value):
                pending.append((node, True, path | {feature: merged}))


def _check_lists(words: Wording, stops: bool) -> None:
    if words.tree.n_levels.sum() <= LONG_LIST:
        return
    listed = 0
    for _, path in _paths(words.tree, stops):
        for feature, condition in path.items():
            if isinstance(condition, LevelSet) and len(condition.codes) > LONG_LIST:
                listed += len(condition.codes)
                if listed > MAX_LISTED:
                    raise ValueError(
                        f"the rules would list over {MAX_LISTED:,} categories of columns such as "
                        f"{words.features[feature]}: shorten the lists with max_levels "
                        "(--max-levels), or print the tree, which has each list once"
                    )


def _rule(words: Wording, node: int, path: dict[int, Condition]) -> dict[str, Any]:
    tree, classes = words.tree, words.model.classes
    conditions = []
    for feature, condition in path.items():
        text = words.condition(feature, condition)
        either = condition.missing and not condition.no_value and len(path) > 1
        conditions.append(f"({text})" if either else text)
    ends_here = tree.is_leaf[node]  # no training row ends at a test's own rule
    rule = {
        "leaf": node,
        "conditions": " AND ".join(conditions) or "always",
        "prediction": float(tree.value[node, 0]),
        "rows": int(tree.n_rows[node]) if ends_here else 0,
        "support": float(tree.weight[node] / (tree.weight[0] or 1)) if ends_here else 0.0,
    }
    if classes is not None and words.has_proportions:
        best = tree.value[node].argmax()
        rule["prediction"] = classes[best : best + 1].tolist()[0]
        rule["confidence"] = float(tree.value[node, best])
    elif words.model.combine != "sum":  # a boosted tree fits gradients, not the target
        rule["std"] = math.sqrt(max(tree.impurity[node], 0))
    return rule


def _line(words: Wording, rule: dict[str, Any]) -> str:
    facts = f"rows {rule['rows']}, support {rule['support']:.2%}"
    if "confidence" in rule:
        facts += f", confidence {rule['confidence']:.2%}"
    if "std" in rule:
        facts += f", std {rule['std']:.4g}"
    result = f"{words.outcome} = {words.prediction(rule['leaf'])}"
    return f"IF {rule['conditions']} THEN {result}  [{facts}]"
