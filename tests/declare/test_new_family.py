"""A family from outside the package is declared by its own keyword."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesmix as bm
from bayesmix.families import FAMILIES
from bayesmix.families.base import pymc as base
from bayesmix.families.base.spec import Family
from tests.declare.examples import model_terms, random_point


class Declaration(base.Declaration):
    def priors(self, table, choices):
        hazards = base.Prior(base.Gamma, a="hazard_prior", rate="hazard_prior")
        return {"hazards": hazards, "hazard_prior": 1.0}

    def log_densities(self, cells, seen, given):
        hazards = given["hazards"][:, None]
        return (seen * (np.log(hazards) - hazards * cells)).sum(axis=-1)


@dataclass(frozen=True)
class Waits(Family):
    kind = "waits"
    parameters = ("hazards",)

    def roles(self, nested):
        return {"hazards": ("component", "wait"), "hazard_prior": ()}

    def coords(self):
        return {"wait": self.columns.names}

    @classmethod
    def part(cls, name):
        return SimpleNamespace(Declaration=Declaration)


@pytest.fixture(autouse=True)
def registered():
    FAMILIES.append(Waits)
    yield
    FAMILIES.remove(Waits)


@pytest.mark.parametrize("declare", [bm.sparse_mixture, bm.mixture_of_finite_mixtures])
def test_its_columns_priors_and_density_reach_the_model(declare):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"t": rng.exponential(size=12)})
    model = declare(data, waits=["t"], max_clusters=3, hazard_prior=2)
    point = random_point(model, rng)
    terms, hazards = model_terms(model)(point), point["hazards"][:, 0]
    densities = stats.expon.pdf(data, scale=1 / hazards) @ np.exp(point["log_weights"])
    np.testing.assert_allclose(terms["y"], np.log(densities))
    assert terms["hazards"] == pytest.approx(stats.gamma.logpdf(hazards, 2, scale=0.5).sum())
    with pytest.raises(ValueError, match="hazard_prior must be positive"):
        declare(data, waits=["t"], hazard_prior=-1)
