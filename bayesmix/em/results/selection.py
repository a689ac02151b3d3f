"""The result of `select`."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import softmax

from bayesmix.data.schema import Schema
from bayesmix.em.criteria import CRITERIA, FROM_EVIDENCE
from bayesmix.em.options import richness
from bayesmix.em.results.em_fit import EMFit, findings, headline, without_evidence
from bayesmix.em.search.job import Model
from bayesmix.support.panels import Panel, Printable, counted

_SMALLEST_SHOWN = 0.005
_FACTS = ("log_likelihood", "n_parameters", "entropy", "smallest_class", "n_iter", "converged")


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Printable):
    """EM fits over numbers of components and covariance structures.

    Attributes
    ----------
    fits : dict
        From (n_components, covariance) to its `EMFit`.
    failures : dict
        From each other model to the reason why it has no fit.
    """

    fits: dict[Model, EMFit]
    failures: dict[Model, str]

    @property
    def schema(self) -> Schema:
        """The columns that were modelled, and those that were set aside."""
        return next(iter(self.fits.values())).schema

    @property
    def random_seed(self) -> int:
        """The seed that repeats the run."""
        return next(iter(self.fits.values())).random_seed

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per model. Smaller criteria are better; a model with a `failure` has NaN."""
        records = []
        for model in sorted([*self.fits, *self.failures]):
            record = {"n_components": model[0], "covariance": model[1], "converged": False}
            if fit := self.fits.get(model):
                record |= {name: getattr(fit, name) for name in (*CRITERIA, *_FACTS)}
            records.append(record | {"failure": self.failures.get(model, "")})
        return pd.DataFrame(
            records, columns=["n_components", "covariance", *CRITERIA, *_FACTS, "failure"]
        )

    @property
    def criterion(self) -> str:
        """What decides by default: "laplace", or "bic" if any structure has no Laplace value."""
        return "bic" if without_evidence(self.fits.values()) else "laplace"

    def best(self, criterion: str | None = None) -> EMFit:
        """The fit that a criterion chooses: "laplace", "bic", "icl", "mml", "aic" or "aicc".

        The default is `self.criterion`. "laplace" and "mml" warn if they leave structures out.
        """
        criterion = self.criterion if criterion is None else str(criterion).lower()
        if criterion not in CRITERIA:
            raise ValueError(f"criterion must be one of {', '.join(CRITERIA)}; not {criterion!r}.")
        if criterion in FROM_EVIDENCE and (lacking := without_evidence(self.fits.values())):
            if criterion not in self._chosen:
                raise ValueError(f"{lacking[0]} Try best('bic').")
            warnings.warn(f"{lacking[0]} The choice is among the others.", stacklevel=2)
        if criterion not in self._chosen:
            raise ValueError(
                f"{criterion} is infinite for every fit, since each has too few rows for its "
                "components. Try fewer components, or another criterion."
            )
        return self._chosen[criterion]

    @property
    def choices(self) -> pd.DataFrame:
        """Each criterion's choice, and whether that lies at an edge of the counts tried.

        A criterion without a finite value has no row.
        """
        counts = [count for count, _ in (*self.fits, *self.failures)]
        edges = {min(counts), max(counts)} - {1} if min(counts) < max(counts) else set()
        records = [
            (fit.n_components, fit.covariance, getattr(fit, name), fit.n_components in edges)
            for name, fit in self._chosen.items()
        ]
        index = pd.Index(list(self._chosen), name="criterion")
        return pd.DataFrame(records, index, ["n_components", "covariance", "value", "at_edge"])

    @property
    def at_edge(self) -> bool:
        """Whether the default criterion's choice lies at an edge of the counts tried."""
        return bool(self.choices["at_edge"].get(self.criterion, False))

    @property
    def n_components_probs(self) -> pd.Series:
        """The approximate posterior of the count, if every model is as likely a priori."""
        log_evidence = -self.table[self.criterion].fillna(np.inf) / 2
        shares = softmax(log_evidence) if self.criterion in self._chosen else np.nan
        by_model = pd.Series(shares, self.table["n_components"], name="probability")
        return by_model.groupby(level=0).sum(min_count=1)

    @property
    def _is_bracketed(self) -> bool:
        """Whether the best count's neighbours were tried: they could hold all the probability."""
        best = self.best().n_components if self.criterion in self._chosen else -1
        return {best - 1, best + 1} <= {0, *self.table["n_components"]}

    @cached_property
    def _chosen(self) -> dict[str, EMFit]:
        # Structures coincide for one component or one variable; the richest wins the tie.
        models = sorted(self.fits, key=lambda model: -richness(model[1]))
        fits = [self.fits[model] for model in models]
        chosen = {}
        for name in CRITERIA:
            values = np.array([getattr(fit, name) for fit in fits])
            values[np.isnan(values)] = np.inf
            if np.isfinite(values.min()):
                chosen[name] = fits[np.argmax(values <= values.min() + 1e-6)]
        return chosen

    def _panel(self) -> Panel:
        choices, probabilities = self.choices, self.n_components_probs
        n_fits = counted(len(self.fits), "fit")
        judge = "BIC" if self.criterion == "bic" else "the Laplace criterion"
        title = f"No choice by {judge} among {n_fits}"
        shown = choices.drop(columns="at_edge").assign(value=choices["value"].map("{:.1f}".format))
        tables = {"Each criterion's choice": shown}
        if self.criterion in choices.index:
            title = f"{headline(self.best())}, the best of {n_fits} by {judge}"
            if self._is_bracketed:
                likely = probabilities[probabilities >= _SMALLEST_SHOWN].map("{:.2f}".format)
                tables["Approximate posterior of the number of components"] = likely.to_frame().T
        sentences = without_evidence(self.fits.values())
        if at_edge := ", ".join(choices.index[choices["at_edge"]]):
            sentences.append(f"At the edge of the range tried: {at_edge}.")
        for reason, count in pd.Series(self.failures.values()).value_counts().items():
            sentences.append(f"{counted(count, 'model')} not fitted: {reason}.")
        if n_unfinished := sum(not fit.converged for fit in self.fits.values()):
            sentences.append(f"{counted(n_unfinished, 'fit')} stopped at max_iter.")
        return Panel(title, tables, sentences + findings(next(iter(self.fits.values()))))
