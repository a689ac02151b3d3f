"""What may be said about the number of clusters. Whatever shows a count takes its words here."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesmix.posterior.diagnose.convergence import ROUGH_ESS, share_error
from bayesmix.posterior.identify.count import frequencies, was_given
from bayesmix.posterior.identify.identification import Identification
from bayesmix.posterior.raw import Run
from bayesmix.support.panels import counted
from bayesmix.support.wording import chance, joined

_RIVAL = 0.05
_GIVEN = "as asked for"


@dataclass(frozen=True, eq=False)
class CountClaim:
    """The share of draws with each count, and the reasons not to read those as probabilities."""

    n_clusters: int
    shares: pd.Series
    doubts: tuple[str, ...]

    @property
    def was_given(self) -> bool:
        """Whether the count was asked for, and not found."""
        return self.doubts == (_GIVEN,)

    @property
    def probability(self) -> float:
        """Of `n_clusters`; NaN unless the run supports one."""
        return np.nan if self.doubts else float(self.shares[self.n_clusters])

    @property
    def measure(self) -> str:
        """What to call `shares` on an axis or in a table."""
        return "share of draws" if self.doubts else "probability"

    @property
    def phrase(self) -> str:
        """For a headline."""
        remark = "; ".join(self.doubts) or f"probability {self.probability:.2f}"
        return f"{counted(self.n_clusters, 'cluster')} ({remark})"

    @property
    def sentence(self) -> str:
        """For a reader of a report."""
        clusters = counted(self.n_clusters, "cluster")
        if self.was_given:
            return f"The rows are shown as {clusters}, as asked for; the fit did not choose that."
        ranked = self.shares.sort_values(ascending=False, kind="stable")
        rivals = ranked[ranked >= _RIVAL].drop(self.n_clusters, errors="ignore")
        if self.doubts:
            lead = f"This run shows {clusters}, but not how sure that is: {'; '.join(self.doubts)}."
            others = f" Other draws have {joined(map(str, rivals.index))}."
        else:
            verb = "most likely form" if self.probability > 0.5 else "are shown as"
            lead = f"The rows {verb} {clusters} (probability {chance(self.probability)})."
            if ranked.iloc[0] <= 0.5:
                lead = f"The number of clusters is uncertain. {lead}"
            others = f" Also possible: {joined(f'{k} ({chance(p)})' for k, p in rivals.items())}."
        return lead + others * bool(len(rivals))


def claim_count(
    run: Run, found: Identification, *, cap: int | None, chains_agree: bool, enough_draws: bool
) -> CountClaim:
    """Gather every reason why the draws' counts may not follow the posterior that is wanted."""
    draws, n_clusters, doubts = found.clusters.draws, found.clusters.n_clusters, []
    shares = frequencies(draws.n_clusters, "n_clusters")
    if was_given(run, found):
        return CountClaim(n_clusters, shares, (_GIVEN,))
    if run.settings.get("interrupted"):
        doubts.append("sampling was interrupted")
    if cap:
        doubts.append(f"the cap of {cap} binds, so there may be more")
    if not chains_agree:
        doubts.append("the chains disagree" if draws.n_chains > 1 else "the chain drifts")
    elif found.clusters.is_consensus:
        doubts.append("the draws differ on what the groups are")
    elif not enough_draws:
        doubts.append("there are too few draws")
    elif draws.layout.nested and not run.settings.get("regrouped"):
        doubts.append("this mixture of mixtures may have kept the count that it started with")
    elif share_error(draws.n_clusters == n_clusters) > 0.5 / np.sqrt(ROUGH_ESS):
        doubts.append("the chains change their count too seldom to weigh the counts")
    return CountClaim(n_clusters, shares, tuple(doubts))
