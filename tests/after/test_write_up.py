"""The plots of estimates, the projection, and what the report says of the method."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import silhouette_score

import bayesmix as bm
from bayesmix.present.report.methods import paragraph
from tests.frontends.examples import HOSTILE, example, fit_of
from tests.frontends.test_report import Page


def tables_of(study):
    fit, outside = study.fit, study.outside.set_axis(HOSTILE, axis=1)
    return [
        fit.membership_effects(outside[HOSTILE[:2]]),
        fit.outcome_means(outside[HOSTILE[2]]),
        fit.proportions(by=outside[HOSTILE[1]]),
        fit.proportions(),
    ]


def test_a_plot_shows_the_estimates_of_any_rows_of_a_table(small):
    effects, *others = tables_of(small)
    for table in (effects[1:], effects.loc[1][1:], others[1].loc["b"], *others):
        ax = bm.plots.estimates(table, ax=Figure().subplots())
        assert ax.collections[-1].get_offsets()[:, 0].tolist() == table["mean"].tolist()
    with pytest.raises(TypeError, match="membership_effects"):
        bm.plots.estimates(small.fit.summary())


@pytest.mark.slow
def test_estimates_go_in_the_report_as_text(small, tmp_path):
    page = Page(bm.report(small.fit, tmp_path / "report.html", estimates=tables_of(small)))
    assert "script" not in page.tags
    for words in ("<script>", "=1+1=b", "with 94% intervals", "second step", "(entropy 0."):
        assert words in page.text


@pytest.mark.parametrize(("structure", "r"), [("full", 12), ("diagonal", 150)])
def test_many_columns_are_projected_so_that_the_clusters_part(structure, r):
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 2], [300, 250, 200])
    means = 6 / r**0.5 * rng.choice([-1, 1], (3, r))
    values = rng.normal(size=(750, r)) + means[labels]
    best = silhouette_score(values @ np.linalg.qr((means[1:] - means[0]).T)[0], labels)
    data = pd.DataFrame(values * rng.lognormal(0, 3, r)).mask(rng.random((750, r)) < 0.02)
    fit, scores = fit_of(data, labels, structure=structure), {}
    for project in (None, False):
        ax = bm.plots.clusters(fit, project=project, ax=Figure().subplots())
        points, colors = ax.collections[0].get_offsets(), ax.collections[0].get_facecolors()
        drawn = ~np.ma.getmaskarray(points).any(axis=1)
        points = np.array(points)[drawn]
        scores[project] = silhouette_score(
            points / (points.std(axis=0) if project is False else 1), colors[drawn, 1].astype(str)
        )
        assert ax.get_xlabel().startswith("direction 1") == (project is None)
    assert scores[None] > 0.8 * best > scores[False]
    with pytest.raises(ValueError, match="x and y"):
        bm.plots.clusters(fit, "x0", project=True)


def test_the_paragraph_states_the_run_as_it_was():
    fit = example("finite")
    text, table = paragraph(fit, False), fit.diagnostics.table
    for words in (
        "300 rows of 2 variables",
        "Gaussian, with full covariances",
        "weights, Dirichlet(concentration / n_components)",
        "2 chains of 40 draws",
        "after 40 tuning sweeps (random seed: 0)",
        f"R-hat was at most {table['r_hat'].max():.3f}",
        "too few draws",
    ):
        assert words in text
    assert not any(words in text for words in ("missing", "joined", "second step", "no problem"))
    assert all(words in paragraph(example("joined"), False) for words in ("missing", "joined"))
    assert "EM sought the posterior mode, and converged" in paragraph(example("em"), False)
