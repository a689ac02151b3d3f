"""The result of EM."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesmix.em import display
from bayesmix.em.criteria import count_parameters
from bayesmix.em.job import Outcome
from bayesmix.em.prior import Prior
from bayesmix.families import families_of
from bayesmix.families.base.spec import Layout
from bayesmix.posterior.clustering import Clustering
from bayesmix.posterior.mixtures import Mixtures, one_mixture
from bayesmix.support.panels import Panel


@dataclass(frozen=True, eq=False, repr=False)
class EMFit(Clustering):
    """A Gaussian mixture, with its components numbered from 0 by falling weight.

    Each criterion (`aic`, `aicc`, `bic`, `icl`, `mml`, `laplace`) is also an attribute. New rows
    are matched by column name, and may be incomplete.
    """

    outcome: Outcome

    @property
    def n_components(self) -> int:
        """The number of components."""
        return len(self.outcome.run.parameters.weights)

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

    @cached_property
    def _clusters(self) -> Mixtures:
        found, structure = self.outcome.run.parameters, self.outcome.structure
        precisions = structure.from_blocks(self.outcome.run.precisions)
        roles = {
            "log_weights": np.log(found.weights),
            "means": found.means + self.outcome.origin,
            "precisions": precisions[0] if structure.shared else precisions,
        }
        families = families_of(self.schema, covariance=structure.name)[:1]
        return one_mixture(Layout(families, self.n_components), roles, self.table.total_weight)

    def _panel(self) -> Panel:
        return display.of_fit(self)
