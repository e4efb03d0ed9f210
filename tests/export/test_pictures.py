"""Graphviz, Matplotlib and the notebook view."""

import io
import shutil
import subprocess
from html.parser import HTMLParser
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest

from gputree import export_graphviz, plot_tree
from gputree.export.notebook import tree_html
from gputree.export.pictures.diagram import MAX_LEVELS, boxes, notes
from gputree.export.wording import Wording
from gputree.model import BLEND, STOP, Column, Model, Schema
from tests.export.random_models import chain, fitted, random_model, tree_of

NAMES = ['a"<&', "O'Brien", "x\ny", r"\N\l\G", "]]>", "$\\frac$", "<script>", "&amp;", "ends\\"]


@pytest.fixture
def pyplot():
    pytest.importorskip("matplotlib").use("Agg")
    from matplotlib import pyplot

    yield pyplot
    pyplot.close("all")


def multiway(levels, name="c"):
    """A branch for each level, and the later ones heavier."""
    n = len(levels)
    root = {"feature": 0, "n_children": n, "levels": dict(enumerate(range(n))), "value": [1, 0]}
    leaves = [{"value": [0.25, 0.75], "weight": index + 1.0} for index in range(n)]
    schema = Schema((Column(name, "categorical", tuple(levels)),), True)
    return fitted(Model(schema, (tree_of([root, *leaves]),), np.array(["a", "<i>&"])))


def lines_of(model, max_leaves=None):
    words = Wording(model, None, max_levels=MAX_LEVELS)
    drawn = boxes(words, None, max_leaves)
    return [line for box in drawn for line in (*box.condition_lines, box.result)] + notes(words)


def test_boxes_show_conditions_missing_sides_and_results():
    assert lines_of(fitted(chain(1))) == [
        *("all rows", "0: 50% of 2 rows"),
        *("x <= 0.5 or missing", "1: 100% of 1 row"),
        *("x > 0.5", "1: 75% of 1 row"),
    ]
    assert lines_of(fitted(chain(1, BLEND)))[1] == "0: 50% of 2 cases"
    assert "stops at its test" in lines_of(fitted(chain(1, STOP)))[-1]


@pytest.mark.parametrize("max_leaves", [2, 3, 7, 30])
@pytest.mark.parametrize("kind", ["id3", "regression"])
def test_folding_keeps_to_the_limit(kind, max_leaves):
    drawn = boxes(Wording(fitted(random_model(kind, 0, n_tests=60)), None), None, max_leaves)
    assert sum(box.is_end for box in drawn) == max_leaves
    assert all(box.is_end != bool(box.children) for box in drawn)


def test_a_test_with_too_many_branches_shows_the_heaviest():
    lines = lines_of(multiway(range(1000)), max_leaves=3)
    assert lines[2:8:2] == ["c = 998", "c = 999", "other values of c"]
    assert lines[7] == "998 more branches"


def test_max_depth_counts_what_it_hides():
    drawn = boxes(Wording(fitted(chain(10)), None), 1, None)
    assert [box.result.partition("rows")[2] for box in drawn] == ["", "", " (+10 leaves)"]


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_draws_awkward_names_as_text():
    model = multiway(sorted(NAMES), name="<b>")
    dot = export_graphviz(model, fontname='no "such" font').encode()
    svg = subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, check=True).stdout
    # Graphviz does not escape the name of the font when it writes SVG.
    texts = ElementTree.fromstring(svg.replace(b'"such"', b"")).findall(".//{*}text")
    assert sorted(text.text for text in texts) == sorted(lines_of(model))


def test_graphviz_writes_to_a_path_or_a_file(tmp_path):
    model, file = fitted(chain(1100)), io.StringIO()
    assert export_graphviz(model, file) is export_graphviz(model, tmp_path / "t.dot") is None
    assert file.getvalue() == (tmp_path / "t.dot").read_text() == export_graphviz(model)
    assert file.getvalue().count(" -> ") == 2200


def test_the_notebook_view_keeps_names_as_text():
    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            opened.append(tag)

        def handle_endtag(self, tag):
            assert opened.pop() == tag
            assert tag in ("div", "details", "summary", "span", "p")

        def handle_data(self, data):
            texts.append(data.strip())

    opened, texts, model = [], [], multiway(sorted(NAMES), name="<b>")
    Reader().feed(tree_html(model))
    assert (opened, texts) == ([], lines_of(model))


def test_the_notebook_view_of_a_large_model_is_small():
    assert len(tree_html(fitted(chain(3000)))) < 150_000
    assert "Tree 0 of 6" in tree_html(fitted(random_model("forest", 0)))


@pytest.mark.parametrize("kind", ["c45", "regression"])
def test_at_30_leaves_no_boxes_overlap_and_text_stays_inside(pyplot, kind):
    texts = plot_tree(fitted(random_model(kind, 1, n_tests=40)), max_leaves=30)
    ax = pyplot.gca()
    frames = [patch.get_window_extent() for patch in ax.patches]
    assert not any(a.overlaps(b) for a, b in combinations(frames, 2))
    assert texts[0].get_size() == pytest.approx(10)
    for text in texts:
        holders = [ax.bbox] if "every branch" in text.get_text() else frames
        corners = text.get_window_extent().corners()
        assert any(frame.count_contains(corners) == 4 for frame in holders), text


def test_a_given_or_empty_figure_is_used_and_text_shrinks_to_fit(pyplot):
    model = multiway(sorted(NAMES))
    figure = pyplot.figure(figsize=(3, 2))
    first = plot_tree(model)
    assert first[0].figure is figure
    assert first[0].get_size() < 10
    assert [text.get_text() for text in first] == lines_of(model)
    assert plot_tree(model)[0].figure is not figure
    assert plot_tree(model, ax=first[0].axes, fontsize=3)[0].figure is figure


@pytest.mark.parametrize(("name", "start"), [("t.png", b"\x89PNG"), ("t.SVG", b"<?xml")])
def test_saving_opens_no_window(pyplot, tmp_path, name, start):
    plot_tree(multiway(sorted(NAMES)), path=tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)
    assert not pyplot.get_fignums()
    if start == b"<?xml":
        ElementTree.parse(tmp_path / name)


def test_plot_refusals(pyplot, tmp_path):
    with pytest.raises(ValueError, match=r"end it in \.png"):
        plot_tree(fitted(chain(1)), path=tmp_path / "tree.txt")
    with pytest.raises(ValueError, match="at most 500"):
        plot_tree(fitted(chain(1)), max_leaves=501)
    assert not list(tmp_path.iterdir())
