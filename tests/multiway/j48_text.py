"""Comparing a tree with the text that Weka prints for one."""

import re

import numpy as np

BRANCH = re.compile(
    r"^((?:\|   )*)(\S+) (<=|>|=) (.+?)(?:: (.+) \(([\d.]+)(?:/([\d.]+))?\))?$", re.MULTILINE
)


def assert_prints_as(model, text, level_name=None, class_name=None):
    """Every test, and every leaf's class, weight and errors, to the digits that J48 gives."""
    tree, columns = model.trees[0], model.schema.columns
    printed = BRANCH.findall(text)
    assert len(printed) == tree.n_nodes - 1
    waiting = [(child, 0) for child in reversed(tree.children(0))]
    for bars, name, relation, operand, label, weight, errors in printed:
        node, depth = waiting.pop()
        waiting += [(child, depth + 1) for child in reversed(tree.children(node))]
        parent = tree.parent[node]
        column, branch = columns[tree.feature[parent]], node - tree.first_child[parent]
        assert (len(bars) // 4, name, bool(label)) == (depth, column.name, tree.is_leaf[node])
        if column.categorical:
            level = level_name(branch) if level_name else column.levels[branch]
            assert (relation, operand) == ("=", level)
        else:
            assert relation == ("<=", ">")[branch]
            assert abs(float(operand) - tree.threshold[parent]) < 2e-6
        if label:
            best = tree.value[node].argmax()
            assert label == (class_name(best) if class_name else model.classes[best])
            found = tree.weight[node] * np.array([1, 1 - tree.value[node, best]])
            np.testing.assert_allclose(found, [float(weight), float(errors or 0)], atol=0.00501)
