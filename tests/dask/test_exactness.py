"""The sweep in two halves against NumPy's sums, and its posterior against the one in memory."""

from dataclasses import replace

import arviz as az
import dask.dataframe as dd
import numpy as np
import pytest

import bayesmix as bm
from bayesmix.dask import chains, half_sweeps, segments
from tests.dask.examples import QUICK, before_trips, groups, mixed, with_holes

TABLES = {
    "complete": lambda: groups(gap=3.5)[0],
    "missing": lambda: with_holes(groups(gap=4.5)[0]),
    "rounded": lambda: groups(gap=4.5)[0].round(),
}
MODELS = {
    "full": lambda d: bm.sparse_mixture(d[["a", "b"]], max_clusters=6),
    "tied": lambda d: bm.sparse_mixture(d[["a", "b"]], max_clusters=6, covariance="tied"),
    "mixed": lambda d: bm.sparse_mixture(
        d, max_clusters=6, covariance="diagonal", categorical=["kind"], counts=["n"]
    ),
    "nested": lambda d: bm.mixture_of_mixtures(d[["a", "b"]], max_clusters=4, subcomponents=2),
    "prior on K": lambda d: bm.mixture_of_finite_mixtures(d[["a", "b"]], max_clusters=8),
}


def worst_tally_error(monkeypatch, model):
    """Compare the client's tally with the workers' rows, label by label, on every sweep."""
    shares, errors, finish = [], [], half_sweeps.ParameterHalf.finish
    before_trips(monkeypatch, {1}, lambda workers: shares.extend(workers.holder.shares))

    def checking(self, change, log_likelihood, draws):
        halves = [held.segment.chains[0] for share in shares for held in share]
        rows = np.vstack([half.current_rows()[:, :2] for half in halves])
        labels = np.concatenate([h.allocation.rows.labels[: h.packed.n_rows] for h in halves])
        tally, anchors = self.allocation.tally + change, self.parts[0].prior.density.anchors
        for slot in range(self.problem.layout.n_slots):
            d = rows[labels == slot] - anchors[slot]
            squares = tally[
                slot, [3, 6] if self.problem.layout.families[0].structure.dense else [3, 4]
            ]
            found = np.array([*tally[slot, :3], *squares])
            errors.append(np.abs(found - [len(d), *d.sum(axis=0), *(d * d).sum(axis=0)]).max())
        finish(self, change, log_likelihood, draws)

    monkeypatch.setattr(half_sweeps.ParameterHalf, "finish", checking)
    monkeypatch.setattr("bayesmix.dask.chains.warm_up", in_last_slots(chains.warm_up))
    bm.sample(model, **QUICK | {"chains": 1, "draws": 20})
    assert errors
    return max(errors)


def in_last_slots(warm_up):
    """Under a prior on K, the first sweeps must then renumber the clusters."""

    def reversing(chain, n_start):
        warm_up(chain, n_start)
        if "n_components" in chain.free:
            roles = [role for role in ("log_weights", "means", "precisions") if role in chain.free]
            chain.update({role: chain.get(role)[::-1] for role in roles} | {"n_components": 8})

    return reversing


@pytest.mark.parametrize("holes", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_the_tally_is_the_sum_over_the_workers_rows(monkeypatch, name, holes):
    frame = with_holes(mixed(1500)) if holes else mixed(1500)
    model = MODELS[name](dd.from_pandas(frame, npartitions=3))
    assert worst_tally_error(monkeypatch, model) < 1e-6


def test_workers_that_miss_a_renumbering_are_caught(monkeypatch):
    answer = half_sweeps.RowHalf.answer
    monkeypatch.setattr(
        half_sweeps.RowHalf, "answer", lambda s, r, *n: answer(s, replace(r, moves=None), *n)
    )
    model = MODELS["prior on K"](dd.from_pandas(mixed(1500), npartitions=3))
    assert worst_tally_error(monkeypatch, model) > 1


def summaries(data, **declaring):
    model = bm.sparse_mixture(data, max_clusters=3, concentration=1.0, **declaring)
    options = QUICK | {"draws": 600, "tune": 100, "split_merge": False}
    posterior = bm.identify(bm.sample(model, **options)).idata["posterior"]
    parts = [posterior[name].values for name in ("weights", "means", "covariances")]
    draws = np.concatenate([part.reshape(*part.shape[:2], -1) for part in parts], axis=2)
    draws = np.concatenate([draws, np.abs(draws - draws.mean(axis=(0, 1)))], axis=2)
    errors = [np.asarray(az.mcse(draws[..., j])).item() for j in range(draws.shape[2])]
    return draws.mean(axis=(0, 1)), np.array(errors)


def worst_score(frame, **declaring):
    """Posterior means and spreads, in Monte Carlo standard errors."""
    (here, error), (there, other) = (
        summaries(frame, **declaring),
        summaries(dd.from_pandas(frame, npartitions=4), **declaring),
    )
    return (np.abs(here - there) / np.hypot(error, other)).max()


@pytest.mark.parametrize("name", TABLES)
def test_the_posterior_is_the_one_in_memory(name):
    assert worst_score(TABLES[name]()) < 4.5


def test_pooled_student_components_have_the_posterior_that_they_have_in_memory():
    """Their covariances hold nu / (nu - 2), and on the workers nu is drawn given the rows' u."""
    rng = np.random.default_rng(3)
    noise = groups(gap=0.0)[0]
    frame = groups(gap=12.0)[0] + noise.mul(np.sqrt(4 / rng.chisquare(4, 3000)) - 1, axis=0)
    assert worst_score(with_holes(frame), covariance="pooled", tails="student", blur=0.3) < 4.5


def test_a_segment_counted_twice_is_caught(monkeypatch):
    finish = chains._finish

    def doubled(halves, answers: list[segments.Answer], draws):
        finish(halves, [*answers, answers[0]], draws)

    monkeypatch.setattr(chains, "_finish", doubled)
    assert worst_score(TABLES["complete"]()) > 4.5


@pytest.mark.parametrize("covariance", ["full", "tied", "diagonal", "spherical", "VVE"])
@pytest.mark.parametrize("name", TABLES)
def test_em_takes_the_same_steps_as_in_memory(name, covariance):
    frame = TABLES[name]()
    start = {
        "weights": [1, 1, 1],
        "means": [[0, 0], [3, 0], [0, 3]],
        "covariances": [np.eye(2)] * 3,
    }
    options = {"covariance": covariance, "prior": None, "init": start, "max_iter": 5, "tol": 0}
    here = bm.fit_em(frame, 3, **options)
    there = bm.fit_em(dd.from_pandas(frame, npartitions=3), 3, **options)
    np.testing.assert_allclose(there.covariances, here.covariances, atol=1e-10)
    for fact in ("aic", "bic", "icl", "mml_jeffreys", "entropy"):
        assert getattr(there, fact) == pytest.approx(getattr(here, fact), rel=1e-10)


def test_select_and_pruning_choose_as_in_memory():
    frame = groups()[0]
    rows, options = dd.from_pandas(frame, npartitions=3), {"random_seed": 0, "progressbar": False}
    here, there = (bm.select(data, range(1, 6), **options).best() for data in (frame, rows))
    assert (there.n_components, there.covariance) == (3, here.covariance)
    assert there.bic == pytest.approx(here.bic, abs=0.5)
    assert bm.fit_em(rows, 4, prune=True, tol=1e-4, **options).n_components == 3


def test_em_on_mixed_columns_agrees_with_memory_and_is_saved(tmp_path):
    frame, rng = groups()[0], np.random.default_rng(0)
    high = frame.iloc[:, 0] > 3
    frame = frame.assign(kind=rng.binomial(2, 0.2 + 0.5 * high), n=rng.poisson(1 + 4 * high))
    options = {"categorical": ["kind"], "counts": ["n"], "prior": None, "random_seed": 0}
    here = bm.fit_em(frame, 3, **options)
    there = bm.fit_em(dd.from_pandas(frame, npartitions=3), 3, **options)
    assert not there.table.store.is_local
    assert there.bic == pytest.approx(here.bic, abs=0.1)
    there.save(tmp_path / "fit.nc")
    assert bm.load(tmp_path / "fit.nc").predict(frame).equals(there.predict(frame))
