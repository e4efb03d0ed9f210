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
KNOWN_FAILURES = {
    "an error has other words or another type": (
        r"test_tree::test_(error|sample_weight_invalid|class_weight_errors)",
        r"test_tree::test_min_sample_split_1_error",
        r"test_export::test_(graphviz|export_text)_errors",
        r"test_forest::test_(poisson_y_positive_check|max_samples_bootstrap|forest_y_sparse)",
    ),
    "gputree takes what scikit-learn refuses": (
        r"test_tree::test_(big_input|huge_allocations|missing_value_errors)",
    ),
    "values that are close are told apart": (r"test_tree::test_almost_constant_feature",),
    "text and pictures are laid out differently": (
        r"test_export::test_(graphviz_toy|export_text|plot_tree_entropy|plot_tree_gini)",
        r"test_export::test_\w+_feature_class_names_array_support",
    ),
    "a score is just under a bar that suits scikit-learn's random numbers": (
        r"test_forest::test_forest_classifier_oob\[True-X3-y3-0.18-\w+-ExtraTreesClassifier\]",
        r"test_forest::test_forest_regressor_oob\[True-X0-y0-0.7-\w+-RandomForestRegressor\]",
    ),
    "a mean is exact only to its fixed-point unit": (
        r"test_monotonic_tree::test_1d_opposite_monotonicity_cst_data",
    ),
    "nodes are numbered breadth-first": (r"test_forest::test_distribution",),
    "the test of missing values has an infinite threshold": (
        r"test_tree::test_random_splitter_missing_\w+_min_max\[single-non-missing\]",
    ),
    "threads are not joblib's": (r"test_forest::test_backend_respected",),
}


def kind_of(case, kinds):
    for kind, patterns in kinds.items():
        if any(re.fullmatch(rf"{pattern}(\[.*\])?", case) for pattern in patterns):
            return kind
    return None
