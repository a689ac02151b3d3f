import json

import arviz as az
import matplotlib
import numpy as np
import pytest
import xarray as xr
from scipy import integrate, stats

import bayesmix as bm
from bayesmix.data.table import DataWarning
from bayesmix.families.base.spec import Layout
from bayesmix.posterior.identify.count import simulate_prior
from bayesmix.support import arviz_api
from tests.posterior.synthetic import blobs, groups_of, run_of


def spliced(other_labels, where, chains=4, draws=200):
    """A fit whose draws have the true groups, except `where` they have other ones."""
    data, labels = blobs()
    right, other = (
        groups_of(data, groups, chains=chains, draws=draws, seed=seed)
        for seed, groups in enumerate([labels, other_labels(labels)])
    )
    mask = np.zeros((chains, draws), dtype=bool)
    mask[where] = True
    for name in ("posterior", "sample_stats"):
        right[name] = other[name].where(xr.DataArray(mask, dims=("chain", "draw")), right[name])
    return bm.identify(arviz_api.container(right))


def merged(labels):
    return np.minimum(labels, 1)


def another_mode(labels):
    """Still three groups: the last two as one, and a piece of the first."""
    return np.where(np.arange(len(labels)) < 40, 2, merged(labels))


@pytest.mark.parametrize("chains", [1, 4])
def test_label_switching_raises_no_alarm(chains):
    fit = bm.identify(run_of(*blobs(), chains=chains, draws=600))
    diagnostics = fit.diagnostics
    assert diagnostics.healthy
    assert diagnostics.chains_agree
    assert diagnostics.table.loc["n_clusters"].tolist() == [1, chains * 600]
    assert diagnostics.table["r_hat"].max() < 1.05
    assert "no problem" in str(diagnostics)


def test_chains_that_differ_only_by_their_labels_raise_no_alarm():
    groups = groups_of(*blobs(), chains=3, draws=200)
    by_size = np.argsort(-groups["sample_stats"]["sizes"].values, axis=2, kind="stable")
    order = np.stack([np.roll(chain, shift, axis=1) for shift, chain in enumerate(by_size)])
    for name in ("posterior", "sample_stats"):
        for variable in groups[name].data_vars.values():
            if "component" in variable.dims:
                variable.values[:] = variable.values[*np.ogrid[:3, :200, :1][:2], order]
    run = arviz_api.container(groups)
    assert float(az.rhat(run, var_names=["means"])["means"].max()) > 1.5
    fit = bm.identify(run)
    assert fit.diagnostics.healthy
    assert float(az.rhat(fit.idata)["means"].max()) < 1.05


def test_a_chain_stuck_at_another_count_is_dropped_and_reported():
    fit = spliced(merged, np.s_[2, 5:])
    assert fit.n_clusters_probs.to_dict() == {2: 195 / 800, 3: 605 / 800}
    assert not fit.diagnostics.chains_agree
    assert fit.diagnostics.dropped_chains == (2,)
    assert "they mostly have 3, 3, 2, 3" in repr(fit)
    assert "Chain 2 hardly visits 3 clusters" in repr(fit)
    assert fit.idata["posterior"]["chain"].values.tolist() == [0, 1, 3]
    assert fit.idata["posterior"].sizes["draw"] == 200
    assert bm.identify(fit.raw, n_clusters=2).diagnostics.dropped_chains == (0, 1, 3)


def test_a_chain_stuck_in_another_mode_with_the_same_count_raises_an_alarm():
    diagnostics = spliced(another_mode, np.s_[1]).diagnostics
    assert not diagnostics.chains_agree
    assert "disagree" in str(diagnostics)


def test_a_chain_with_a_lower_likelihood_raises_an_alarm():
    groups = groups_of(*blobs(), chains=4, draws=200)
    groups["sample_stats"]["data_log_likelihood"][3] -= 3
    assert "for the log_likelihood" in str(bm.identify(arviz_api.container(groups)).diagnostics)


def test_unequal_chains_are_trimmed_and_never_padded():
    fit = spliced(merged, np.s_[0, ::4])
    assert fit.diagnostics.healthy
    means = fit.idata["posterior"]["means"].values
    assert means.shape[:2] == (4, 150)
    for chain, raw in zip(means, fit.raw["posterior"]["means"].values, strict=True):
        assert len(np.unique(chain)) == chain.size
        assert np.isin(chain, raw).all()


def test_short_runs_say_so():
    assert "too few draws" in str(bm.identify(run_of(*blobs(), draws=3)).diagnostics)


def test_a_high_r_hat_in_short_chains_is_blamed_on_their_length():
    """These draws are independent and from one posterior, so "the chains disagree" would be false.

    Yet R-hat passes 1.1 by chance in many such runs. What is true of them is that they are short.
    """
    runs = [run_of(*blobs(r=20), chains=4, draws=20, seed=seed) for seed in range(10)]
    verdicts = [bm.identify(run).diagnostics for run in runs]
    high = [verdict for verdict in verdicts if verdict.table["r_hat"].max() > 1.1]
    assert len(high) >= 3
    for verdict in high:
        assert verdict.chains_agree
        assert not verdict.healthy
        assert "Sample for longer" in verdict.problems[0]


def test_the_allowance_for_short_chains_cannot_make_a_high_r_hat_healthy():
    groups = groups_of(*blobs(), chains=4, draws=40)
    groups["sample_stats"]["data_log_likelihood"][0] *= 4  # A wider chain costs no bulk ESS.
    diagnostics = bm.identify(arviz_api.container(groups)).diagnostics
    assert 1.1 < diagnostics.table["r_hat"].max() < 1 + 8 / 40
    assert diagnostics.table["ess"].min() > 40
    assert "have not converged" in diagnostics.problems[0]


def test_short_chains_that_are_far_apart_still_disagree():
    groups = groups_of(*blobs(), chains=4, draws=20)
    groups["sample_stats"]["data_log_likelihood"][2:] -= 10
    assert not bm.identify(arviz_api.container(groups)).diagnostics.chains_agree


@pytest.mark.parametrize(("slots", "binds"), [(3, True), (4, False)])
def test_the_cap(slots, binds):
    fit = bm.identify(run_of(*blobs(), slots=slots))
    assert fit.cap_binds is fit.diagnostics.cap_binds is binds
    assert ("max_clusters" in repr(fit)) is binds


def test_the_display_keeps_names_as_text_and_tells_what_was_set_aside():
    data, labels = blobs()
    data.columns = ["<script>a</script>", "$x^$"]
    with pytest.warns(DataWarning):
        fit = bm.identify(run_of(data.assign(**{"<img src=x>": 1.0}), labels))
    page = fit._repr_html_()
    assert "<script" not in page
    assert "<img" not in page
    assert "&lt;script&gt;a" in page
    assert "&lt;img src=x&gt;" in page
    assert list(fit.diagnostics.set_aside) == ["<img src=x>"]


def test_arviz_reads_the_identified_draws():
    fit = bm.identify(run_of(*blobs((60, 40))))
    assert {"means[1, x0]", "covariances[0, x0, x1]"} <= set(az.summary(fit.idata).index)


@pytest.mark.slow
@pytest.mark.parametrize("plot", ["plot_trace", "plot_rank", "plot_forest"])
def test_arviz_plots_the_identified_draws(plot):
    matplotlib.use("agg")
    from matplotlib import pyplot

    getattr(az, plot)(bm.identify(run_of(*blobs((60, 40)))).idata, var_names=["weights", "means"])
    figure = pyplot.gcf()
    texts = [text.get_text() for text in figure.findobj(matplotlib.text.Text)]
    pyplot.close(figure)
    assert any("means" in text for text in texts)


def test_the_prior_on_the_count_agrees_with_a_closed_form():
    def all_together(e0, k):  # The chance that five rows fall in one of k components.
        return k * np.prod([(e0 + i) / (k * e0 + i) for i in range(5)])

    def check(constants, expected, dynamic=False):
        simulated = simulate_prior(xr.Dataset(constants), Layout((), 3, dynamic=dynamic), 5)[1]
        assert abs(simulated - expected) < 4 * np.sqrt(0.25 / 20_000)

    check({"concentration": 0.001}, all_together(0.001, 3))
    gamma = stats.gamma(2, scale=1 / 4)
    check({"concentration_prior": ("t", [2, 4, 0, 1])}, gamma.expect(lambda e: all_together(e, 3)))
    prior, density = {1: 0.2, 2: 0.3, 3: 0.5}, stats.f(6, 3).pdf
    dynamic = {
        "concentration_prior": ("t", [3, 0, 4.5, 0.5]),
        "component_log_prior": ("component", np.log(list(prior.values()))),
    }
    expected = integrate.quad(
        lambda a: density(a) * sum(p * all_together(a / k, k) for k, p in prior.items()), 0, np.inf
    )
    check(dynamic, expected[0], dynamic=True)
    assert simulate_prior(xr.Dataset(), Layout((), 3), 5) is None


def test_a_cluster_of_one_row_is_called_an_outlier():
    lone = bm.identify(run_of(*blobs((150, 100, 1), gap=20.0))).diagnostics
    assert lone.notes == (
        "1 stray row is far from every group: 250. It has the nearest cluster's label.",
        "Cluster 2 holds only a row or two: read that as outliers beside 2 groups.",
    )
    assert bm.identify(run_of(*blobs((150, 100, 5), gap=20.0))).diagnostics.notes == ()


def test_the_advice_to_sample_for_longer_keeps_the_thinning():
    groups = groups_of(*blobs(), draws=3)
    assert (
        "with `draws=4000` and `tune=1000`."  # pm.sample has no `thin`.
        in bm.identify(arviz_api.container(groups)).diagnostics.problems[0]
    )
    groups["posterior"].attrs["settings"] = json.dumps({"draws": 3, "tune": 2000, "thin": 6})
    (problem,) = bm.identify(arviz_api.container(groups)).diagnostics.problems
    assert problem.endswith("with `draws=1000`, `thin=24` and `tune=6000`.")
