"""The result of EM."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from bayesmix.compiled.evaluate import Components, Evaluator
from bayesmix.data.schema import Schema
from bayesmix.data.table import Table
from bayesmix.em import display
from bayesmix.em.criteria import count_parameters
from bayesmix.em.job import Outcome
from bayesmix.em.prior import Prior
from bayesmix.em.rows import Floats
from bayesmix.families.tables import by_rows
from bayesmix.posterior.predict import memberships


@dataclass(frozen=True, eq=False, repr=False)
class EMFit:
    """A Gaussian mixture, with its components numbered from 0 by falling weight.

    Each criterion (`aic`, `aicc`, `bic`, `icl`, `mml`, `laplace`) is also an attribute. New rows
    are matched by column name, and may be incomplete.
    """

    table: Table
    outcome: Outcome

    @property
    def in_memory(self) -> "EMFit":
        """The fit itself; for a Dask collection, its parameters with the sample as the rows."""
        table = self.table.in_memory()
        return self if table is self.table else replace(self, table=table)

    @property
    def schema(self) -> Schema:
        """The columns that were modelled, and those that were set aside."""
        return self.table.schema

    @property
    def n_components(self) -> int:
        """The number of components."""
        return len(self.outcome.run.parameters.weights)

    @property
    def n_clusters(self) -> int:
        """The same, under the name that a Bayesian fit uses."""
        return self.n_components

    @property
    def covariance(self) -> str:
        """The name of the covariance structure."""
        return self.outcome.structure.name

    @property
    def prior(self) -> Prior | None:
        """The prior, with its defaults filled in; None for maximum likelihood."""
        return self.outcome.prior

    @property
    def random_seed(self) -> int:
        """The seed that repeats the run."""
        return self.outcome.seed

    @property
    def log_likelihood(self) -> float:
        """The total over rows, in the data's units; a lower bound if any column is coarse."""
        return self.outcome.run.log_likelihood

    @property
    def objective(self) -> float:
        """What EM raised: the log likelihood, plus the log prior up to a constant."""
        return self.outcome.run.objective

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        return count_parameters(self.outcome.structure, len(self.outcome.origin), self.n_components)

    @property
    def n_iter(self) -> int:
        """The number of steps on all rows."""
        return self.outcome.run.n_iter

    @property
    def converged(self) -> bool:
        """Whether the last step gained less than `tol` per row."""
        return self.outcome.run.converged

    @property
    def criteria(self) -> pd.Series:
        """Every criterion, on one scale where smaller is better."""
        return pd.Series(self.outcome.criteria, name="value").rename_axis("criterion")

    aic = property(lambda self: self.outcome.criteria["aic"])
    aicc = property(lambda self: self.outcome.criteria["aicc"])
    bic = property(lambda self: self.outcome.criteria["bic"])
    icl = property(lambda self: self.outcome.criteria["icl"])
    mml = property(lambda self: self.outcome.criteria["mml"])
    laplace = property(lambda self: self.outcome.criteria["laplace"])

    @property
    def weights(self) -> pd.Series:
        """Each cluster's weight."""
        weights = self.outcome.run.parameters.weights
        return pd.Series(weights, self._clusters, name="weight", copy=True)

    @property
    def means(self) -> pd.DataFrame:
        """The means, as clusters by variables."""
        means = self.outcome.run.parameters.means + self.outcome.origin
        return pd.DataFrame(
            means, self._clusters, pd.Index(self.schema.continuous, name="variable")
        )

    @property
    def covariances(self) -> Floats:
        """Each cluster's covariance matrix, whatever its structure."""
        blocks = self.outcome.run.parameters.covariances
        return blocks.copy() if self.outcome.structure.dense else blocks * np.eye(blocks.shape[2])

    @cached_property
    def membership(self) -> pd.DataFrame:
        """Each row's probability of each cluster."""
        return self.predict_proba(self.table)

    @cached_property
    def labels(self) -> pd.Series:
        """Each row's most probable cluster."""
        return memberships.most_probable(self.membership)

    @property
    def uncertainty(self) -> pd.Series:
        """The probability that a row is not in the cluster of its label."""
        return memberships.uncertainty(self.membership)

    def summary(self) -> pd.DataFrame:
        """The `estimate` of each weight, mean and spread, by (cluster, parameter, variable).

        A `spread` is a variable's standard deviation within the cluster.
        """
        blocks, names = self.outcome.run.parameters.covariances, self.schema.continuous
        variances = np.einsum("kjj->kj", blocks) if self.outcome.structure.dense else blocks[:, 0]
        parts = [("weight", ""), *((part, name) for part in ("mean", "spread") for name in names)]
        index = pd.MultiIndex.from_tuples(
            [(cluster, *part) for cluster in self._clusters for part in parts],
            names=["cluster", "parameter", "variable"],
        )
        estimates = np.column_stack([self.weights, self.means, np.sqrt(variances)])
        return pd.DataFrame({"estimate": estimates.ravel()}, index)

    def predict(self, data: Any) -> pd.Series:
        """The most probable cluster of each new row."""
        return memberships.most_probable(self.predict_proba(data))

    def predict_proba(self, data: Any) -> pd.DataFrame:
        """Each new row's probability of each cluster."""
        return by_rows(partial(_membership, self._components()), data, self.schema)

    def log_density(self, data: Any) -> pd.Series:
        """The log density of each new row, in the data's units."""
        return by_rows(partial(_log_density, self._components()), data, self.schema)

    @property
    def _clusters(self) -> pd.Index:
        return pd.RangeIndex(self.n_components, name="cluster")

    def _components(self) -> Components:
        log_weights, means = np.log(self.weights.to_numpy()), self.means.to_numpy()
        precisions = self.outcome.run.precisions
        return Components(log_weights[None], means[None], precisions[None])

    def __repr__(self) -> str:
        return display.of_fit(self).text()

    def _repr_html_(self) -> str:
        return display.of_fit(self).html()


def _membership(components: Components, rows: Table) -> pd.DataFrame:
    shares = Evaluator(components).membership(_continuous(rows))
    return pd.DataFrame(shares, rows.index, pd.RangeIndex(shares.shape[1], name="cluster"))


def _log_density(components: Components, rows: Table) -> pd.Series:
    chunks = [each[0] for _, each in Evaluator(components).log_densities(_continuous(rows))]
    return pd.Series(np.concatenate(chunks), rows.index, name="log_density")


def _continuous(rows: Table) -> Floats:
    return rows.values[:, : len(rows.schema.continuous)]
