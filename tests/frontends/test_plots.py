import itertools

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.text import Text

import bayesmix as bm
from bayesmix.present import plots
from bayesmix.present.plots.margins import margin
from bayesmix.present.plots.variables import Variable
from tests.frontends.examples import HOSTILE, KINDS, crowd, example, fit_of, gaussian
from tests.posterior.synthetic import blobs

ANY_FIT = ["clusters", "pairs", "density", "profiles", "relevance"]
BAYESIAN = ["n_clusters", "n_clusters_trace", "sizes_trace", "point_process", "co_clustering"]
BAYESIAN += ["tree"]


@pytest.fixture(autouse=True)
def _no_window():
    matplotlib.use("agg")
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


def axes():
    return Figure().subplots()


def figure_of(result):
    return np.ravel(result)[0].figure


def drawn_texts(figure):
    """Each piece of text that a real drawing puts on the page, with its box."""
    canvas, seen = FigureCanvasAgg(figure), []
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    renderer = canvas.get_renderer()
    renderer.draw_text = lambda *_, mtext=None, **__: seen.append(mtext)
    figure.draw(renderer)
    return [(t, t.get_window_extent(renderer)) for t in dict.fromkeys(seen) if isinstance(t, Text)]


def assert_legible(figure):
    texts = drawn_texts(figure)
    assert texts
    for text, box in texts:
        page = figure.bbox.padded(1)
        assert page.contains(box.x0, box.y0) and page.contains(box.x1, box.y1), text
    upright = [(text, box.padded(-1)) for text, box in texts if text.get_rotation() % 90 == 0]
    for (a, one), (b, other) in itertools.combinations(upright, 2):
        assert not one.overlaps(other), (a, b)


def shapes():
    quick = [(1, 1), (2, 12)]
    for shape in itertools.product([1, 2, 5, 30], [1, 12]):
        yield pytest.param(*shape, marks=() if shape in quick else pytest.mark.slow)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("n_variables", "n_clusters"), list(shapes()))
def test_no_text_is_cut_off_or_covered(n_variables, n_clusters):
    fit = gaussian(n_variables, n_clusters)
    assert fit.n_clusters == n_clusters
    for name in ANY_FIT + BAYESIAN:
        assert_legible(figure_of(getattr(plots, name)(fit)))


def test_the_legibility_check_can_fail():
    ax = axes()
    ax.text(0.5, 0.5, "one")
    ax.text(0.51, 0.5, "other")
    with pytest.raises(AssertionError, match="other"):
        assert_legible(ax.figure)


@pytest.mark.parametrize("kind", KINDS)
def test_every_plot_takes_every_kind_of_fit(kind):
    fit = example(kind)
    for name in ANY_FIT + BAYESIAN * isinstance(fit, bm.Fit):
        ax = np.ravel(getattr(plots, name)(fit))[-1]
        assert ax.get_xlabel()
        assert np.isfinite([*ax.get_xlim(), *ax.get_ylim()]).all()


def test_the_tree_shows_each_component_in_the_colour_of_its_cluster():
    ax = plots.tree(example("joined"))
    dots = [to_hex(color) for color in ax.collections[0].get_facecolors()]
    rows = [int(label.get_text()) for label in ax.get_xticklabels()]
    totals = pd.Series(rows).groupby(dots).sum()
    assert totals[plots.cluster_colors(3)].tolist() == [149, 100, 50] and totals.sum() == 300
    assert "stray" in [text.get_text() for text in ax.get_legend().get_texts()]
    assert_legible(ax.figure)


def test_names_are_drawn_as_written():
    for name in ("clusters", "pairs", "profiles", "relevance"):
        texts = drawn_texts(figure_of(getattr(plots, name)(example("hostile"))))
        assert {text.get_text() for text, _ in texts} >= {"<script>", "$x^$"}
    texts = drawn_texts(plots.density(example("mixed"), "kind").figure)
    assert {text.get_text() for text, _ in texts} >= set(HOSTILE)


def test_given_axes_are_used_and_settings_left_alone():
    import matplotlib.pyplot as plt

    before, ax = dict(matplotlib.rcParams), axes()
    assert plots.clusters(example("plain"), ax=ax) is ax
    assert not plt.get_fignums()
    assert dict(matplotlib.rcParams) == before


def test_a_cluster_keeps_its_colour():
    fit, colors = example("plain"), plots.cluster_colors(3)
    points = plots.clusters(fit, "x0", "x1", ax=axes()).collections[0]
    labels = fit.predict(np.array(points.get_offsets()))
    assert [to_hex(color) for color in points.get_facecolors()] == [colors[k] for k in labels]
    assert [line.get_color() for line in plots.density(fit, ax=axes()).lines[1:]] == colors
    cloud = plots.point_process(fit, "x0", "x1")[1].collections[0]
    labels = fit.predict(np.array(cloud.get_offsets()))
    assert [to_hex(color) for color in cloud.get_facecolors()] == [colors[k] for k in labels]
    assert len(set(plots.cluster_colors(60))) == 60
    assert plots.cluster_colors(60)[:3] == colors


@pytest.mark.parametrize("regions", ["ellipses", "contours"])
def test_regions_hold_the_stated_shares(regions):
    covariance = [[1, 0.9, 0], [0.9, 1, 0], [0, 0, 9]]
    data = pd.DataFrame(np.random.default_rng(0).multivariate_normal([0, 5, 0], covariance, 4000))
    fit = fit_of(data, np.zeros(4000, int))
    for x, y in ((1, 0), (2, 1)):
        ax = plots.clusters(fit, x, y, regions=regions, ax=axes())
        (lines,) = (found for found in ax.collections if isinstance(found, LineCollection))
        for outline, mass in zip(lines.get_segments(), (0.5, 0.95), strict=True):
            share = Path(outline).contains_points(data[[x, y]]).mean()
            assert share == pytest.approx(mass, abs=4 * np.sqrt(mass * (1 - mass) / 4000))


@pytest.mark.parametrize("kind", ["mixed", "tied", "spherical", "nested", "em"])
def test_margins_match_the_density_of_rows_with_one_cell(kind):
    fit = example(kind)
    for name in fit.schema.columns:
        column = Variable(fit, name)
        grid = np.arange(len(column.levels) or 8, dtype=float)
        rows = pd.DataFrame({name: column.levels or grid}).reindex(columns=fit.schema.columns)
        found = margin(column, grid, 0.9)
        np.testing.assert_allclose(found.parts.sum(axis=0), np.exp(fit.log_density(rows)), 1e-6)
        if found.band is not None:
            band = np.quantile(np.exp(fit.log_density_draws(rows)), [0.05, 0.95], axis=1)
            np.testing.assert_allclose(found.band, band, 1e-6)


def test_the_prior_stands_beside_the_posterior():
    fit = example("finite")
    ax = plots.n_clusters(fit, ax=axes())
    shown = {bars.get_label(): bars.datavalues for bars in ax.containers}
    shown["K"] = ax.lines[0].get_ydata()
    wanted = {
        "draws": "n_clusters_probs",  # Eighty draws are too few to be called a posterior.
        "prior": "n_clusters_prior",
        "K": "n_components_probs",
    }
    for label, name in wanted.items():
        counts = range(1, len(shown[label]) + 1)
        np.testing.assert_allclose(shown[label], getattr(fit, name).reindex(counts, fill_value=0))


def test_profiles_show_the_clusters_averages():
    data, labels = blobs()
    texts = [float(text.get_text()) for text in plots.profiles(example("plain"), ax=axes()).texts]
    wanted = data.groupby(labels).mean()[example("plain").relevance.index].T
    np.testing.assert_allclose(texts, wanted.to_numpy().ravel(), atol=0.1)


def test_a_sample_of_a_large_table_keeps_its_smallest_cluster():
    ax = plots.clusters(crowd(50_000), max_rows=200, ax=axes())
    points = ax.collections[0]
    assert len(points.get_offsets()) <= 210
    assert {to_hex(color) for color in points.get_facecolors()} == set(plots.cluster_colors(3))
    assert "of 50,000 rows" in ax.get_title("right")


def test_a_gross_outlier_is_counted_and_does_not_squeeze_the_rest():
    data, labels = blobs()
    data.iloc[0], labels[0] = 1e6, 3
    ax = plots.clusters(fit_of(data, labels), ax=axes())
    assert max(ax.get_xlim()) < 30
    assert "1 row beyond" in ax.get_title("right")


def test_the_default_plane_passes_over_a_near_copy():
    data, labels = blobs((80, 70, 60), r=3, gap=0.0)
    data["x0"] += 20 * (labels == 0)
    data["x1"] = data["x0"] + 0.1 * data["x1"]
    data["x2"] += 5 * (labels == 1)
    fit = fit_of(data, labels)
    assert fit.relevance.index[-1] == "x2"
    ax = plots.clusters(fit, ax=axes())
    assert "x2" in (ax.get_xlabel(), ax.get_ylabel())


def test_criteria_ring_their_choices():
    selection = example("selection")
    ax = plots.criteria(selection, "BIC")
    (ring,) = (line for line in ax.lines if line.get_markerfacecolor() == "none")
    assert ring.get_xydata().tolist() == [[3, 0]]
    assert_legible(ax.figure)
    assert_legible(plots.criteria(selection).figure)
    assert_legible(plots.n_clusters(selection).figure)


@settings(max_examples=6, deadline=None, derandomize=True, database=None)
@given(st.sampled_from([1e-8, 1e-3, 1.0, 1e4, 1e8]), st.sampled_from([0.0, -3e3, 1e9]))
def test_ticks_are_distinct_and_legible_in_any_units(scale, shift):
    data, labels = blobs()
    ax = plots.clusters(fit_of((data + shift) * scale, labels))
    assert_legible(ax.figure)
    ticks = [label.get_text() for label in ax.get_xticklabels()]
    assert len(set(ticks)) == len(ticks) > 1


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: plots.clusters(example("plain"), "nope"), ValueError, "'nope'.*'x0'"),
        (lambda: plots.clusters(example("plain"), "x0", "x0"), ValueError, "not the same"),
        (lambda: plots.clusters(example("plain"), regions="boxes"), ValueError, "regions"),
        (lambda: plots.clusters(example("plain").raw), TypeError, "bm.identify"),
        (lambda: plots.pairs(example("plain"), ["x0", "x1"], axes=axes()), ValueError, "2 by 2"),
        (lambda: plots.sizes_trace(example("em")), TypeError, "bm.fit"),
        (lambda: plots.criteria(example("plain")), TypeError, "bm.select"),
        (lambda: plots.loo(example("plain")), TypeError, "bm.compare"),
    ],
)
def test_bad_arguments_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call()


def items_fit(n_items, n_levels):
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 2], [150, 100, 50])
    codes = rng.binomial(n_levels - 1, 0.15 + 0.35 * labels[:, None], (300, n_items))
    data = pd.DataFrame(codes).add_prefix("question ").rename(columns={"question 0": "$x^$"})
    return fit_of(data, labels, categorical=list(data))


@pytest.mark.parametrize(("n_items", "n_levels"), [(3, 5), (40, 2)])
def test_item_profiles_show_each_answers_probability(n_items, n_levels):
    fit = items_fit(n_items, n_levels)
    ax = plots.profiles(fit, max_variables=n_items)
    for k, (line, bars) in enumerate(zip(ax.lines, ax.collections, strict=True)):
        wanted = fit.summary().loc[k, "probability"]
        wanted = wanted[1::2] if n_levels == 2 else wanted
        np.testing.assert_allclose(pd.Series(line.get_ydata()).dropna(), wanted["mean"])
        np.testing.assert_allclose(
            np.array(bars.get_segments())[..., 1], wanted[["lower", "upper"]]
        )
    assert "$x^$" in {text.get_text() for text, _ in drawn_texts(ax.figure)}
    assert_legible(ax.figure)


def test_item_profiles_need_items():
    assert plots.profiles(example("mixed"), ax=axes()).images
    assert len(plots.profiles(example("mixed"), items=True, ax=axes()).lines) == 3
    with pytest.raises(ValueError, match="no categorical or ordinal column"):
        plots.profiles(example("plain"), items=True)
