"""Results of every kind, from synthetic draws where the sampler adds nothing to a test."""

import warnings
from functools import cache

import numpy as np

import bayesmix as bm
from bayesmix.support import arviz_api
from tests.posterior.synthetic import blobs, groups_of, run_of

HOSTILE = ["<script>", "=1+1", "$x^$"]
QUICK = {"draws": 40, "tune": 40, "chains": 2, "random_seed": 0, "progressbar": False}


def fit_of(data, labels, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return bm.identify(run_of(data, labels, slots=labels.max() + 3, draws=40, **options))


def gaussian(n_variables, n_clusters, **options):
    data, labels = blobs(range(40 + 2 * n_clusters, 40, -2), n_variables, gap=9.0)
    return fit_of(data, labels, **options)


def mixed_table():
    data, labels = blobs(r=2)
    rng = np.random.default_rng(1)
    data["kind"] = np.array(HOSTILE)[np.where(rng.random(300) < 0.8, labels, 0)]
    data["visits"] = rng.poisson(1 + 4 * labels)
    return data.mask(rng.random(data.shape) < 0.05), labels


def _unidentified():
    data, _ = blobs((120,))
    groups = groups_of(data, np.arange(120) % 3, draws=40)
    groups["posterior"]["means"][:] = np.random.default_rng(0).normal(size=(2, 40, 6, 2))
    groups["posterior"]["precisions"][:] = np.eye(2)
    return bm.identify(arviz_api.container(groups))


def _joined():
    """Groups of two components each, and a stray row."""
    data, labels = mixed_table()
    data.iloc[0, :2], components = 1e3, 1 + 2 * labels + np.arange(300) % 2
    components[0] = 0
    raw = run_of(data, components, slots=9, draws=40, categorical=["kind"], counts=["visits"])
    return bm.identify(raw, join=True)


def _sampled(declare, **options):
    return bm.identify(bm.sample(declare(blobs(gap=12.0)[0], **options), **QUICK))


def _only(names, **options):
    data, labels = mixed_table()
    return fit_of(data[names], labels, **options)


_RECIPES = {
    "plain": lambda: fit_of(*blobs()),
    "hostile": lambda: fit_of(blobs(r=3)[0].set_axis(HOSTILE, axis=1), blobs()[1]),
    "mixed": lambda: fit_of(*mixed_table(), categorical=["kind"], counts=["visits"]),
    "categorical": lambda: _only(["kind"], categorical=["kind"]),
    "counts": lambda: _only(["visits"], counts=["visits"]),
    "weighted": lambda: fit_of(*blobs(), weights=np.arange(300) % 4),
    "tied": lambda: fit_of(*blobs(), structure="tied"),
    "diagonal": lambda: fit_of(*blobs(), structure="diagonal"),
    "spherical": lambda: fit_of(*blobs(), structure="spherical"),
    "unidentified": _unidentified,
    "nested": lambda: _sampled(bm.mixture_of_mixtures),
    "finite": lambda: _sampled(bm.mixture_of_finite_mixtures),
    "joined": _joined,
    "cut": lambda: example("nested").cut(2),
    "em": lambda: bm.fit_em(blobs()[0], 3, random_seed=0, progressbar=False),
    "selection": lambda: bm.select(blobs()[0], range(1, 6), random_seed=0, progressbar=False),
}
KINDS = list(_RECIPES)


@cache
def example(kind):
    return _RECIPES[kind]()


def crowd(n_rows):
    """Two large groups and one of three rows."""
    data, labels = blobs((n_rows - 1003, 1000, 3), gap=12.0)
    return fit_of(data, labels)
