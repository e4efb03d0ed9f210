"""`to_sklearn` in the tools that need it, and exports of scikit-learn's own wrappers."""

import pickle

import numpy as np
import pytest
import sklearn.tree
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gputree
from gputree.model import Column, Model, Schema
from tests.export.random_models import tree_of

pd = pytest.importorskip("pandas")

NAMES = [
    f"{family}{task}"
    for family in ("DecisionTree", "RandomForest")
    for task in ("Classifier", "Regressor")
]


def table(missing=0.0):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 4)).round(2), columns=list("abcd"))
    amount = X["a"] * X["b"] + X["c"]
    return X.mask(rng.random(X.shape) < missing), amount, pd.cut(amount, 3, labels=False)


def pair(name, missing=0.0, **options):
    X, amount, band = table(missing)
    size = {"n_estimators": 3} if "Forest" in name else {}
    model = getattr(gputree, name)(random_state=0, **size, **options)
    model.fit(X, amount if name.endswith("Regressor") else band)
    return model, gputree.to_sklearn(model), X


def answers(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.mark.parametrize("name", NAMES)
def test_it_is_scikit_learns_own_class_with_the_same_answers(name):
    model, converted, X = pair(name, missing=0.1, max_depth=7)
    converted = pickle.loads(pickle.dumps(converted))
    assert type(converted).__name__ == name
    assert type(converted).__module__.startswith("sklearn.")
    assert converted.max_depth == 7
    X = pd.concat([X, X + 0.01]).round(2)
    np.testing.assert_array_equal(converted.predict(X), model.predict(X))
    np.testing.assert_array_equal(answers(converted, X), answers(model, X))
    np.testing.assert_array_equal(converted.apply(X), model.apply(X))
    np.testing.assert_allclose(converted.feature_importances_, model.feature_importances_)


def stump(threshold):
    root = {"feature": 0, "n_children": 2, "threshold": threshold, "missing_branch": 0, "value": 0}
    tree = tree_of([root, {"value": 0}, {"value": 1}])
    model = gputree.DecisionTreeRegressor()
    model._adopt(Model(Schema((Column("x0"),), False), (tree,), None))
    return gputree.to_sklearn(model)


def test_thresholds_survive_the_rounding_to_float32():
    assert stump(7.48).predict([[7.48], [7.480001]]).tolist() == [0, 1]
    for low in 1 + np.arange(4, dtype=np.float32) * np.float32(2**-23):
        high = np.nextafter(low, np.float32(2))
        assert stump((float(low) + float(high)) / 2).predict([[low], [high]]).tolist() == [0, 1]
    with pytest.warns(UserWarning, match="merges nearby values of 'x0'"):
        stump(20180131.5)


@pytest.mark.parametrize("name", NAMES)
def test_shap_gives_the_same_values(name):
    shap = pytest.importorskip("shap")
    model, converted, X = pair(name, missing=0.1, max_depth=5)
    found, expected = shap.TreeExplainer(converted)(X[:20]), gputree.shap_values(model, X[:20])
    np.testing.assert_allclose(found.values, expected.values, atol=1e-9)
    np.testing.assert_allclose(found.base_values, expected.base_values, atol=1e-9)


@pytest.mark.parametrize("name", NAMES)
def test_skl2onnx(name):
    skl2onnx, runtime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")
    model, converted, X = pair(name, max_depth=5)
    rows = X.to_numpy(np.float32)
    options = {"zipmap": False} if name.endswith("Classifier") else None
    graph = skl2onnx.to_onnx(converted, rows[:1], options=options)
    found = runtime.InferenceSession(graph.SerializeToString()).run(None, {"X": rows})[-1]
    np.testing.assert_allclose(found.squeeze(), answers(model, X), atol=1e-5)


@pytest.mark.parametrize("name", NAMES[:2])
def test_dtreeviz(name):
    dtreeviz = pytest.importorskip("dtreeviz")
    model, converted, X = pair(name, max_depth=2)
    y = table()[1 if name.endswith("Regressor") else 2]
    picture = dtreeviz.model(converted, X, y, feature_names=list(X), target_name="y")
    leaves, counts = picture.shadow_tree.get_leaf_sample_counts()
    assert (
        dict(zip(leaves, counts, strict=True)) == pd.Series(model.apply(X)).value_counts().to_dict()
    )
    assert picture.view(fancy=False).dot.count("->") >= converted.tree_.node_count - 1


def test_plot_tree():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    pytest.importorskip("matplotlib.backends.backend_agg").FigureCanvasAgg(figure)
    model, converted, X = pair(NAMES[0], max_depth=2)
    boxes = sklearn.tree.plot_tree(converted, feature_names=list(X), ax=figure.add_subplot())
    texts = [box.get_text() for box in boxes if "samples" in box.get_text()]
    assert len(texts) == model.tree_.node_count
    assert texts[0].startswith(f"{X.columns[model.tree_.feature[0]]} <= ")
    assert "samples = 200" in texts[0]


@pytest.mark.parametrize(
    ("name", "column", "message"),
    [
        ("GradientBoostingClassifier", [0.0, 1.0], "boosted model"),
        ("DecisionTreeClassifier", ["p", "q"], "categories of 'x': one-hot"),
        ("C45Classifier", [0.0, 1.0], "one of two branches"),
    ],
)
def test_what_scikit_learn_cannot_hold(name, column, message):
    model = getattr(gputree, name)().fit(pd.DataFrame({"x": column * 10}), [0, 1] * 10)
    with pytest.raises(ValueError, match=message):
        gputree.to_sklearn(model)


EXPORTS = ["export_text", "export_rules", "export_graphviz", "export_sql", "to_sklearn"]


def search(estimator, **options):
    name = "decisiontreeclassifier__" * hasattr(estimator, "steps") + "max_depth"
    return GridSearchCV(estimator, {name: [1, 3]}, cv=2, **options)


def test_a_search_stands_for_its_best_model():
    X, _, y = table()
    found = search(gputree.DecisionTreeClassifier()).fit(X, y)
    for name in EXPORTS:
        export = getattr(gputree, name)
        assert repr(export(found)) == repr(export(found.best_estimator_))
    np.testing.assert_array_equal(gputree.export.encode(found, X), X)
    pytest.importorskip("onnx")
    assert gputree.export_onnx(found) == gputree.export_onnx(found.best_estimator_)


@pytest.mark.parametrize("name", EXPORTS)
def test_other_wrappers_are_told_what_to_do(name):
    export, (X, _, y) = getattr(gputree, name), table()
    tree = gputree.DecisionTreeClassifier(max_depth=1)
    pipeline = make_pipeline(StandardScaler(), tree)
    for wrapper in (pipeline, search(pipeline)):
        with pytest.raises(TypeError, match=r"pass its last step, pipeline\[-1\]"):
            export(wrapper.fit(X, y))
    with pytest.raises(NotFittedError, match="GridSearchCV is not fitted"):
        export(search(tree))
    with pytest.raises(ValueError, match="refit=True"):
        export(search(tree, refit=False).fit(X, y))
