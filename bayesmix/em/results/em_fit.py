"""The result of EM."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from bayesmix.data import constant_data
from bayesmix.data.table import Table
from bayesmix.em.criteria import CRITERIA
from bayesmix.em.options import Prior, richness
from bayesmix.em.resampling import bootstrap
from bayesmix.em.search.job import Outcome
from bayesmix.families import layout_from_json
from bayesmix.families.base.spec import Layout
from bayesmix.posterior.after.evidence import FirstStep
from bayesmix.posterior.clustering import Clustering
from bayesmix.posterior.mixtures import Mixtures, one_mixture
from bayesmix.posterior.printed import cluster_tables
from bayesmix.posterior.summarise.decisions import column_notes
from bayesmix.support.arrays import Floats
from bayesmix.support.fit_file import Groups
from bayesmix.support.panels import Panel, counted


def _fact(name: str, meaning: str = "A criterion; smaller is better.") -> Any:
    return property(lambda fit: fit._facts[name], doc=meaning)


@dataclass(frozen=True, eq=False, repr=False)
class EMFit(Clustering):
    """A mixture fitted by EM, with its components numbered from 0 by falling weight.

    Attributes
    ----------
    prior : Prior or None
        The prior, with its defaults filled in; None for maximum likelihood.
    """

    prior: Prior | None
    _layout: Layout
    _roles: dict[str, Floats]
    _facts: dict[str, Any]

    log_likelihood = _fact("log_likelihood", "The total; a lower bound if any column is coarse.")
    objective = _fact("objective", "The log likelihood, plus the log prior up to a constant.")
    n_parameters = _fact("n_parameters", "The number of free parameters.")
    n_iter = _fact("n_iter", "The number of steps on all rows.")
    converged = _fact("converged", "Whether the last step gained less than `tol` per row.")
    random_seed = _fact("random_seed", "The seed that repeats the run.")
    covariance = _fact("covariance", "The name of the covariance structure, as you gave it.")
    entropy = _fact("entropy", "From 0 to 1 as memberships grow certain; NaN for one component.")
    smallest_class = _fact("smallest_class", "The smallest weight.")
    mml_jeffreys = _fact("mml_jeffreys", "Figueiredo and Jain's length, which `prune` minimises.")
    aic, aicc, bic, icl, mml, laplace = map(_fact, CRITERIA)

    @classmethod
    def _of(cls, table: Table, outcome: Outcome) -> Self:
        return cls(table, outcome.prior, outcome.layout, outcome.roles, outcome.facts)

    @property
    def n_components(self) -> int:
        """The number of components."""
        return self._layout.max_clusters

    @property
    def criteria(self) -> pd.Series:
        """Every criterion, on one scale where smaller is better."""
        values = {name: self._facts[name] for name in CRITERIA}
        return pd.Series(values, name="value").rename_axis("criterion")

    @cached_property
    def _clusters(self) -> Mixtures:
        return one_mixture(self._layout, self._roles, self.table.effective_size)

    @cached_property
    def _first_step(self) -> FirstStep:
        table = self.in_memory.table
        return bootstrap(self._clusters, table, self.cluster_names, self.covariance, self.prior)

    def _to_groups(self) -> Groups:
        table, layout, prior = self.table, self._layout, self.prior
        constants = xr.Dataset()
        for name, (values, dims, coords) in constant_data.pack(table).items():
            constants[name] = xr.DataArray(values, coords, dims)
        constants.update({role: ("row", values) for role, values in table.by_row_role.items()})
        roles = {role: (layout.dims(role), values) for role, values in self._roles.items()}
        about = {"layout": layout.to_json(), "facts": json.dumps(self._facts)}
        groups = {
            "estimates": xr.Dataset(roles, attrs=about),
            "observed_data": xr.Dataset({"y": (("row", "column"), table.values)}),
            "constant_data": constants,
        }
        if prior is not None:
            parts = {name: part for name, part in vars(prior).items() if part is not None}
            dims = ("feature", "feature_bis")
            groups["prior"] = xr.Dataset({k: (dims[: np.ndim(v)], v) for k, v in parts.items()})
        return groups

    def _panel(self) -> Panel:
        scores = pd.DataFrame({"log likelihood": self.log_likelihood, **self.criteria}, [""])
        scores = scores.dropna(axis="columns")
        tables = cluster_tables(self) | {
            "Criteria (smaller is better)": scores.map("{:.1f}".format)
        }
        method = "Maximum-likelihood" if self.prior is None else "MAP"
        ending = "converged in" if self.converged else "had not converged after"
        run = f"{method} EM {ending} {counted(self.n_iter, 'step')}."
        return Panel(headline(self), tables, [run, *without_evidence([self]), *findings(self)])

    def __reduce__(self) -> tuple[Any, ...]:
        return EMFit, (self.table, self.prior, self._layout, self._roles, self._facts)


def restore(groups: Groups) -> EMFit:
    """The fit that was saved as these groups."""
    estimates, prior = groups["estimates"], None
    if "prior" in groups:
        prior = Prior(**{str(name): part.to_numpy()[()] for name, part in groups["prior"].items()})
    return EMFit(
        constant_data.unpack(groups["constant_data"], groups["observed_data"]["y"]),
        prior,
        layout_from_json(estimates.attrs["layout"]),
        {str(role): values.to_numpy() for role, values in estimates.items()},
        json.loads(estimates.attrs["facts"]),
    )


def headline(fit: EMFit) -> str:
    structure = f" with {fit.covariance} covariances" if fit.schema.continuous else ""
    rows = fit.table.describe_rows()
    variables = counted(len(fit.schema.columns), "variable")
    return f"{counted(fit.n_components, 'component')}{structure} in {rows} of {variables}"


def without_evidence(fits: Iterable[EMFit]) -> list[str]:
    """A sentence if any of these structures has no Laplace or MML value."""
    names = ", ".join(
        sorted({fit.covariance for fit in fits if math.isnan(fit.laplace)}, key=richness)
    )
    sentence = f"Laplace and MML are not available for {names}, for want of a conjugate prior."
    return [sentence] * bool(names)


def findings(fit: EMFit) -> list[str]:
    aside = ", ".join(f"{name!r} ({reason})" for name, reason in fit.schema.set_aside.items())
    return [f"Set aside: {aside}."] * bool(aside) + [*column_notes(fit.schema), *fit.schema.notes]
