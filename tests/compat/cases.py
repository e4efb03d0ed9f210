"""Which of scikit-learn's cases are not about public behaviour, and which are known to fail.

A pattern matches "file::test[parameters]", with or without the parameters.
"""

import re

FILES = (
    "tree/tests/test_tree.py",
    "tree/tests/test_monotonic_tree.py",
    "tree/tests/test_export.py",
    "tree/tests/test_split.py",
    "ensemble/tests/test_forest.py",
)
LEAST_PASSES = 1000

LEFT_OUT = {
    "RandomTreesEmbedding and gradient boosting, which stay scikit-learn's own": (
        r".*\[.*RandomTreesEmbedding.*\]",
        r"test_forest::test_random_(trees|hasher)\w*",
        r"test_export::test_criterion_in_gradient_boosting_graphviz",
    ),
    "scikit-learn's Cython objects and private functions": (
        r"test_tree::test_(realloc|criterion_copy|splitter_serializable)",
        r"test_tree::test_check_(n_classes|value_ndarray|node_ndarray)",
        r"test_tree::test_(different_bitness|build_pruned_tree)\w*",
        r"test_tree::test_absolute_errors_precomputation_function",
        r"test_export::test_rgb_to_hexstring",
        r"test_forest::test_mse_criterion_object_segfault_smoke_test",
        r"test_forest::test_forest_multioutput_integral_regression_target",
    ),
    "private attributes and methods of a forest": (
        r"test_forest::test_(validate_y_class_weight|class_weights_forest)",
        r"test_forest::test_(oob_not_computed_twice|max_samples_geq_one)",
    ),
}

# docs/scikit-learn.md explains each kind.
KNOWN_FAILURES = {}


def kind_of(case, kinds):
    for kind, patterns in kinds.items():
        if any(re.fullmatch(rf"{pattern}(\[.*\])?", case) for pattern in patterns):
            return kind
    return None
