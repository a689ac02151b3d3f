"""`MixtureGibbs` under `pm.sample`, alone and beside NUTS."""

import cloudpickle
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayesmix as bm
from bayesmix.gibbs.chain import Chain
from bayesmix.model.sampling import step as step_module
from tests.declare.examples import MODELS
from tests.sampling.examples import agree, blobs, posterior, run, run_pymc, statistics

pytestmark = pytest.mark.filterwarnings(
    "ignore::bayesmix.data.table.DataWarning", "ignore:The model takes"
)
X = blobs()


def test_pymc_and_bayesmix_sample_the_same_posterior():
    model = bm.sparse_mixture(blobs([(0, 0), (3, 0)], n_each=12), max_clusters=4)
    ours, theirs = run(model, 4000), run_pymc(model, 2000)
    for name in ("n_clusters", "data_log_likelihood"):
        assert agree(statistics(ours)[name], statistics(theirs)[name])
    assert agree(posterior(ours)["concentration"], posterior(theirs)["concentration"])
    other_prior = run(pm.do(model, {"concentration": 1.0}), 4000)
    assert not agree(statistics(other_prior)["n_clusters"], statistics(theirs)["n_clusters"])


@pytest.mark.parametrize("name", ["mixed", "nested, rough", "dynamic", "spherical, rough"])
def test_both_samplers_return_the_same_layout(name):
    model = MODELS[name]()
    ours = run(model, 20)
    theirs = run_pymc(model, 20, step=bm.MixtureGibbs(model=model))
    assert set(posterior(ours)) == set(posterior(theirs))
    for variable, draws in posterior(ours).items():
        other = posterior(theirs)[variable]
        assert (draws.dims, draws.dtype) == (other.dims, other.dtype)
        assert draws.coords.equals(other.coords)
    assert len(bm.identify(theirs).labels) == 12


def test_the_step_is_competent_for_the_mixtures_variables_only():
    model = bm.sparse_mixture(X, concentration=pm.Exponential.dist(100))
    ideal = {rv.name for rv in model.free_RVs if bm.MixtureGibbs.competence(rv, True)}
    assert ideal == {"log_weights", "means", "precisions", "precision_rate"}


def test_a_pickled_step_starts_its_own_chain():
    model = bm.sparse_mixture(X, max_clusters=5)
    used, start = bm.MixtureGibbs(model=model, rng=1), model.initial_point()
    point, _ = used.step(start)
    assert list(point) == list(start)
    copies = [cloudpickle.loads(cloudpickle.dumps(used)) for _ in range(2)]
    first, second = (copy.step(start)[0]["means"] for copy in copies)
    np.testing.assert_array_equal(first, second)


def test_initvals_replace_the_warm_up():
    model = bm.sparse_mixture(X, max_clusters=3)
    for order in ([0, 1, 2], [2, 0, 1]):
        centres = np.array([[0.0, 0], [8, 0], [0, 8]])[order]
        step = bm.MixtureGibbs(model=model, split_merge=False)
        idata = run_pymc(model, 2, tune=0, step=step, initvals={"means": centres})
        assert np.abs(posterior(idata)["means"] - centres).max() < 2


def test_another_step_can_take_over_a_variable():
    model = bm.sparse_mixture(X, max_clusters=4, covariance="diagonal")
    others = [rv for rv in model.free_RVs if rv.name != "concentration"]
    steps = [bm.MixtureGibbs(others, model=model), pm.Slice([model["concentration"]], model=model)]
    idata = run_pymc(model, 150, step=steps)
    assert agree(posterior(idata)["concentration"], posterior(run(model, 1000))["concentration"])


def located_model():
    """One Gaussian of known precision, whose mean has a user's normal hyperprior."""
    rows = X[:25, 0] + 4
    with pm.Model() as model:
        location = pm.Normal("location", 0, 1)
        bm.sparse_mixture(
            rows,
            max_clusters=1,
            covariance="diagonal",
            concentration=1,
            mean_centre=location,
            mean_variance=0.05,
            precisions=0.4,
        )
    noise = 0.05 + 1 / (25 * 0.4)
    return model, stats.norm(rows.mean() / (1 + noise), np.sqrt(noise / (1 + noise)))


def matches(idata, exact):
    location = posterior(idata)["location"]
    return agree(location, exact.mean()) and agree((location - exact.mean()) ** 2, exact.var())


@pytest.mark.parametrize("sample", [run, run_pymc])
def test_nuts_beside_the_step_finds_the_exact_posterior(sample):
    model, exact = located_model()
    idata = sample(model, 300, tune=100)
    assert "tree_depth" in statistics(idata) and matches(idata, exact)


def test_a_step_that_misses_what_nuts_changed_is_caught(monkeypatch):
    class Deaf(Chain):
        def update(self, values):
            if "mean_variance" in values:
                super().update(values)

    monkeypatch.setattr(step_module, "Chain", Deaf)
    model, exact = located_model()
    assert not matches(run(model, 300, tune=100), exact)


def test_thinning_and_statistics_beside_nuts():
    idata = run(located_model()[0], 10, tune=10, thin=3)
    assert statistics(idata)["sizes"].shape == (2, 10, 1)
    assert bm.identify(idata).n_clusters == 1


def test_a_run_beside_nuts_too_large_for_memory_is_refused():
    with pytest.raises(MemoryError, match="Lower draws"):
        run(located_model()[0], 10**13)


@pytest.mark.slow
def test_a_gamma_concentration_is_the_same_by_nuts_and_by_the_sweep():
    with pm.Model() as model:
        bm.sparse_mixture(X, max_clusters=6, concentration=pm.Gamma("e0", 2, 20))
    by_nuts = run(model, 1500, tune=300)
    by_sweep = run(bm.sparse_mixture(X, max_clusters=6, concentration=pm.Gamma.dist(2, 20)), 3000)
    assert "tree_depth" not in statistics(by_sweep)
    assert agree(posterior(by_nuts)["e0"], posterior(by_sweep)["concentration"])
    assert not agree(posterior(by_nuts)["e0"], 2 / 20)
    assert bm.identify(by_nuts).n_clusters == 3


@pytest.mark.slow
def test_bare_pymc_sampling_does_not_depend_on_cores():
    model = bm.sparse_mixture(X)
    alone, parallel = (run_pymc(model, cores=cores) for cores in (1, 2))
    np.testing.assert_array_equal(posterior(alone)["means"], posterior(parallel)["means"])
    assert (posterior(alone)["means"][0] != posterior(alone)["means"][1]).all()
    assert bm.identify(parallel).n_clusters == 3


def test_an_interrupt_before_any_draw_beside_nuts_is_raised(monkeypatch):
    def interrupt(step, point):
        raise KeyboardInterrupt

    with bm.sparse_mixture(blobs()) as model:
        pm.Normal("other")
    monkeypatch.setattr(bm.MixtureGibbs, "step", interrupt)
    with pytest.raises(KeyboardInterrupt):
        bm.sample(model, chains=1, cores=1, progressbar=False)
