"""Whether the chains and the relabelling worked, in numbers and in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesmix.data.scales import measure
from bayesmix.posterior.diagnose import advice
from bayesmix.posterior.diagnose.claim import CountClaim, claim_count
from bayesmix.posterior.diagnose.convergence import (
    MAX_R_HAT,
    MIN_ESS,
    ROUGH_ESS,
    mixing,
    share_error,
    shortfall,
    stay_apart,
)
from bayesmix.posterior.diagnose.reported import reported_quantities
from bayesmix.posterior.draws import Draws
from bayesmix.posterior.identify.count import binding_cap
from bayesmix.posterior.identify.identification import Identification
from bayesmix.posterior.mixtures import FEWEST_ROWS
from bayesmix.posterior.raw import Run
from bayesmix.posterior.summarise.decisions import decision_notes
from bayesmix.support.panels import counted
from bayesmix.support.threads import one_blas_thread

# Beyond this R-hat the chains do not merely lack precision.
_DISAGREEING = 1.1
# By chance alone, the largest of many R-hats exceeds 1 by up to this over the length of a chain.
_R_HAT_NOISE = 8
_MAX_COUNT_GAP = 0.5
_NOTABLE_RATE, _MOST_UNMATCHED = 0.05, 0.5


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """The health of a fit. Printing it gives the findings as sentences.

    Attributes
    ----------
    table : pandas.DataFrame
        `r_hat` and `ess` of the label-free quantities, of the least settled weight and mean, and
        of the partition.
    problems : tuple of str
        Reasons not to trust the fit as it is.
    notes : tuple of str
        What else is worth knowing, such as columns that were set aside.
    chains_agree : bool
        Whether all chains found the same answer.
    dropped_chains : tuple of int
        Chains left out of the identified draws.
    cap_binds : bool
        Whether the number of clusters came up against `max_clusters`.
    set_aside : dict
        Each unused column, with the reason.
    count : CountClaim
        The `probability` of the number of clusters, or NaN and the `doubts` that forbid one.
    shortfall : float
        About how many times longer the run must be to converge; at most 1 if it has.
    """

    table: pd.DataFrame
    problems: tuple[str, ...]
    notes: tuple[str, ...]
    chains_agree: bool
    dropped_chains: tuple[int, ...]
    cap_binds: bool
    set_aside: dict[str, str]
    count: CountClaim
    shortfall: float

    @property
    def healthy(self) -> bool:
        return not self.problems

    @property
    def sentences(self) -> tuple[str, ...]:
        """The verdict, then the notes."""
        return (self.problems or ("The diagnostics found no problem.",)) + self.notes

    def __repr__(self) -> str:
        table = self.table.to_string(formatters={"r_hat": "{:.3f}".format, "ess": "{:.0f}".format})
        return "\n".join([*self.sentences, "", table])


@one_blas_thread()
def diagnose(run: Run, found: Identification) -> Diagnostics:
    """Judge the chains on quantities that no relabelling changes, and on the relabelled draws."""
    draws, schema = found.clusters.draws, run.table.schema
    # Chains may tile the same groups in different ways, with different likelihoods and priors.
    label_free: dict[str, Any] = (
        {"n_clusters": draws.n_clusters} if found.grouping else run.label_free
    )
    judged = [(name, values, *mixing(values)) for name, values in label_free.items()]
    judged += reported_quantities(found, run.table)
    quantities = {name: values for name, values, *_ in judged}
    table = pd.DataFrame(
        [each[2:] for each in judged],
        index=pd.Index(list(quantities), name="quantity"),
        columns=["r_hat", "ess"],
    )
    lengths = np.array([values.shape[1] for values in quantities.values()])
    beyond_chance = table["r_hat"] > np.maximum(_DISAGREEING, 1 + _R_HAT_NOISE / lengths)
    disagreements = list(_disagreements(found, table["r_hat"][beyond_chance]))
    reported = table.drop(list(label_free) if found.identified else "n_clusters")
    usual = np.bincount(draws.n_clusters.ravel()).argmax()
    count = usual if found.clusters.is_consensus else found.clusters.n_clusters
    factor, reason = _shortfall(reported, share_error(draws.n_clusters == count))
    shortfalls = [reason] if factor > 1 and not disagreements else []
    others = table.drop("n_clusters")
    is_rough = not (others["ess"] >= ROUGH_ESS).all() or (others["r_hat"] > _DISAGREEING).any()
    cap, problems = binding_cap(run, found), []
    if interrupted := run.settings.get("interrupted"):
        problems.append(
            f"Sampling was interrupted after {counted(draws.n_draws, 'draw')} per chain. Run it "
            "again to its end."
        )
    if cap:
        problems.append(_crowding(run, found, cap))
    problems += disagreements + shortfalls
    # Too few components are enough to make chains disagree, on which groups must share one.
    if disagreements and not cap and not interrupted:
        suspects = {"n_clusters", "log_likelihood", *table.index[beyond_chance]} & {*quantities}
        in_modes = any(stay_apart(quantities[name]) for name in suspects)
        problems[-1] += f" {advice.weigh_modes(run) if in_modes else advice.run_longer(run)}"
        if run.fixed_count:
            problems.append(
                f"The data may not hold exactly {counted(run.fixed_count, 'cluster')}, so that "
                "each chain divides them in its own way. Try a fit that finds the number."
            )
        elif not found.grouping:
            problems += advice.allow_any_shape(run)
    elif shortfalls and not interrupted:
        problems[-1] += f" {advice.run_longer(run)}"
    if found.agreement is not None and found.non_permutation_rate > _MOST_UNMATCHED:
        problems.append(_matching(found))
    if not found.identified:
        problems.append(
            f"The clusters are not identified: {_discarded(found)}. Labels come from a label-free "
            "partition, and there are no cluster parameters."
        )
    return Diagnostics(
        table=table,
        problems=tuple(problems),
        notes=(*_copies(run, bool(disagreements)), *_notes(run, found)),
        chains_agree=not disagreements,
        dropped_chains=found.dropped_chains,
        cap_binds=bool(cap),
        set_aside=dict(schema.set_aside),
        count=claim_count(
            run, found, cap=cap, chains_agree=not disagreements, enough_draws=not is_rough
        ),
        shortfall=max(factor, shortfall(_DISAGREEING, MIN_ESS)) if disagreements else factor,
    )


def _crowding(run: Run, found: Identification, cap: int) -> str:
    if found.grouping and cap == found.grouping.max_clusters:
        return (
            f"Draws have more than {counted(cap, 'group')}, and were cut down to that. "
            f"{advice.raise_cap(run, cap)}"
        )
    return (
        f"The clusters use up, or nearly, all {counted(cap, 'component')}, so there may be more "
        f"of them. {advice.add_components(run, cap)}"
    )


def _matching(found: Identification) -> str:
    if found.clusters.is_consensus:
        return (
            "No one set of groups has half of the draws, so the reported ones are their consensus: "
            f"rows are parted where most draws part them. On average a draw gives "
            f"{found.agreement:.0%} of the rows their reported label."
        )
    return (
        f"The groups differ from draw to draw, so they were matched by their rows. Of the draws "
        f"with {found.clusters.n_clusters} groups, {1 - found.non_permutation_rate:.0%} have the "
        f"reported ones, and on average a draw gives {found.agreement:.0%} of the rows their "
        "reported label. Parameters and memberships come from the draws that match best."
    )


def _discarded(found: Identification) -> str:
    return (
        f"{found.non_permutation_rate:.0%} of the draws with {found.clusters.n_clusters} clusters "
        "could not be relabelled"
    )


def _copies(run: Run, chains_disagree: bool) -> Iterator[str]:
    table = run.table
    is_seen = np.isfinite(table.values[:1000, : len(table.schema.continuous)]).any(axis=0)
    # Looking for copies sorts the rows, so it waits for a reason.
    has_reason = chains_disagree if table.weights is None else "row_weights" in run.constants
    if has_reason and is_seen.size and is_seen.all() and measure(table).copy_scatter.any():
        yield (
            "Many rows are repeated or weighted. Each copy counts as a fresh observation, which "
            "makes chance patterns look like clusters. If they are not, fit each row once."
        )


def _notes(run: Run, found: Identification) -> Iterator[str]:
    schema = run.table.schema
    yield from decision_notes(run.decisions, schema)
    if found.agreement is not None:
        if found.non_permutation_rate <= _MOST_UNMATCHED:
            yield _matching(found)
    elif found.identified and found.non_permutation_rate > _NOTABLE_RATE:
        yield f"{_discarded(found)}, and were left out of the clusters' results."
    if found.n_strays:
        last = found.clusters.n_clusters - 1
        first = last + 1 - found.n_strays
        which = f"Clusters {first} to {last} hold" if first < last else f"Cluster {last} holds"
        yield (
            f"{which} few rows, and not the same ones from draw to draw. Only the other "
            "clusters' parameters are identified."
        )
    elif found.identified:
        yield from _outlier_notes(found)
    for name, reason in schema.set_aside.items():
        yield f"Column {name!r} was set aside: {reason}."
    yield from schema.notes


def _outlier_notes(found: Identification) -> Iterator[str]:
    tiny = np.median(found.clusters.sizes, axis=0) < FEWEST_ROWS
    if tiny.any() and not tiny.all():
        numbers = ", ".join(map(str, np.flatnonzero(tiny)))
        which = f"Clusters {numbers} each hold" if tiny.sum() > 1 else f"Cluster {numbers} holds"
        yield (
            f"{which} only a row or two: read that as outliers beside "
            f"{counted(int((~tiny).sum()), 'group')}."
        )


def _disagreements(found: Identification, r_hat: pd.Series) -> Iterator[str]:
    """`r_hat` has only the values that are too high for chance."""
    draws, count = found.clusters.draws, found.clusters.n_clusters
    if _count_gap(draws) > _MAX_COUNT_GAP:
        modes = ", ".join(str(np.bincount(chain).argmax()) for chain in draws.n_clusters)
        yield f"The chains disagree on the number of clusters: they mostly have {modes}."
    for chain in found.dropped_chains:
        visits = np.mean(draws.n_clusters[chain] == count)
        kept = np.mean(draws.n_clusters == count)
        is_rare = visits < kept / 2 and not found.clusters.is_consensus
        why = "hardly visits" if is_rare else "disagrees with the others on what are the"
        results = "R-hat and the draws for ArviZ" if found.grouping else "the clusters' results"
        yield f"Chain {chain} {why} {count} clusters, and was dropped from {results}."
    r_hat = r_hat.drop("n_clusters", errors="ignore")
    if len(r_hat):
        who = "The chains disagree" if draws.n_chains > 1 else "The chain drifts"
        yield (
            f"{who}: R-hat is {r_hat.max():.2f} for the {r_hat.idxmax()}, where it should be "
            "near 1."
        )


def _count_gap(draws: Draws) -> float:
    """The largest total variation between one chain's P(K+) and that of the others."""
    if draws.n_chains == 1:
        return 0.0
    shares = np.array([np.bincount(c, minlength=draws.max_clusters + 1) for c in draws.n_clusters])
    others = (shares.sum(axis=0) - shares) / (draws.n_chains - 1)
    return np.abs(shares - others).sum(axis=1).max() / (2 * draws.n_draws)


def _shortfall(reported: pd.DataFrame, count_error: float) -> tuple[float, str]:
    """How many times too short the run is for what it reports, and the chief reason."""
    if reported["ess"].isna().any():
        return np.inf, "There are too few draws to judge the chains."
    factors = shortfall(reported["r_hat"], reported["ess"])
    # As exact as a probability of one half is from enough draws.
    if (factor := MIN_ESS * (2 * count_error) ** 2) > factors.max():
        error = f"a Monte Carlo error of {count_error:.2f}"
        return factor, f"The share of draws with the usual number of clusters has {error}."
    worst = factors.idxmax()
    r_hat, ess = reported.loc[worst]
    return factors.max(), (
        f"The chains have not converged: the {worst} has R-hat {r_hat:.3f} and {ess:.0f} effective "
        f"draws, where at most {MAX_R_HAT} and at least {MIN_ESS} are wanted."
    )
