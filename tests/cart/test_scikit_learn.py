import numpy as np
import pandas as pd
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from gputree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)


@parametrize_with_checks(
    [
        DecisionTreeClassifier(),
        DecisionTreeClassifier(tree_method="hist"),
        DecisionTreeRegressor(),
        DecisionTreeRegressor(tree_method="hist"),
        ExtraTreeClassifier(),
        ExtraTreeRegressor(),
    ]
)
def test_conventions(estimator, check):
    check(estimator)


def test_column_names_are_checked_as_in_scikit_learn():
    check_dataframe_column_names_consistency("DecisionTreeClassifier", DecisionTreeClassifier())


def test_a_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), DecisionTreeClassifier())
    search = GridSearchCV(pipeline, {"decisiontreeclassifier__max_depth": [1, 3]})
    search.fit(*load_iris(return_X_y=True))
    assert search.best_params_ == {"decisiontreeclassifier__max_depth": 3}
    assert search.best_score_ > 0.9


def test_a_refit_forgets_the_earlier_names():
    model = DecisionTreeRegressor().fit(pd.DataFrame({"a": [1, 2]}), [1, 2])
    assert not hasattr(model.fit(np.eye(2), [1, 2]), "feature_names_in_")
