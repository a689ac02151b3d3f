"""A paragraph for a paper: the model, priors, run and diagnostics, all read from the fit."""

import re
from collections import Counter
from collections.abc import Iterator

from bayesmix.data.recording import Recording
from bayesmix.em import EMFit, Selection
from bayesmix.families.tables import missing_cells
from bayesmix.posterior.fit import Fit
from bayesmix.posterior.identify.consensus import APART
from bayesmix.present.any_result import (
    CRITERION_NAMES,
    Clustering,
    Result,
    as_clustering,
    deciding_criterion,
)
from bayesmix.present.report import provenance
from bayesmix.support.panels import counted
from bayesmix.support.wording import joined

_MIXING = ("n_components", "log_weights", "concentration", "log_subweights")


def paragraph(result: Result, has_estimates: bool) -> str:
    fit = as_clustering(result)
    sentences = list(_model(fit))
    if isinstance(fit, Fit):
        sentences += [*_priors(fit), *_run(fit), *_clusters(fit), *_diagnostics(fit)]
    elif isinstance(fit, EMFit):
        sentences += _estimation(fit, result)
    if fit.n_clusters > 1:
        sentences.append(f"The classification's entropy was {fit.entropy:.2f} (1 is certainty).")
    if has_estimates:
        source = "posterior draws" if isinstance(fit, Fit) else "bootstrap refits"
        sentences.append(
            "The clusters were related to other variables and samples in a second step, with their "
            f"densities held fixed; the intervals include the densities' variation over {source}."
        )
    return " ".join(sentences)


def _model(fit: Clustering) -> Iterator[str]:
    draws, table = fit._clusters.draws, fit.table
    layout = draws.layout
    size = f"{'up to ' * isinstance(fit, Fit)}{counted(layout.max_clusters, 'component')}"
    if layout.n_subcomponents:
        size += f", each a mixture of {layout.n_subcomponents}"
    variables = counted(len(fit.schema.inputs), "variable")
    yield f"A mixture of {size} was fitted to {table.describe_rows()} of {variables}."
    parts = [
        f"{counted(len(part.family.columns), f'{part.family.kind} column')} "
        f"{'was' if len(part.family.columns) == 1 else 'were'} {part.description}"
        for part in draws.parts
    ]
    yield f"Within a component, {'; '.join(parts)}."
    special = Counter(map(_recorded_as, fit.schema.recordings.values()))
    if kinds := joined(f"{count} as {kind}" for kind, count in special.items() if kind):
        yield f"Of the continuous columns, the model read {kinds}."
    if table.known:
        n_known = int(table.row_weights @ (table.known.codes >= 0))
        yield f"The known labels of {counted(n_known, 'row')} were binding."
    if missing_cells(table.values, fit.schema).any():
        fate = "had no say" if fit._is_regression else "were kept"
        yield f"Rows with missing cells {fate}, taking those cells as missing at random."


def _recorded_as(recording: Recording) -> str:
    if recording.levels or recording.period:
        return "ordinal" if recording.levels else "circular"
    return "censored" if recording.is_limited else "rounded" * bool(recording.step)


def _priors(fit: Fit) -> Iterator[str]:
    priors, layout = provenance.priors(fit, with_values=True), fit._run.layout
    main = (*_MIXING, *layout.parameters, "shrinkage")
    stated = [
        f"for the {name.removeprefix('log_').replace('_', ' ')}, {form.removeprefix('log of ')}"
        for name in main
        if (form := priors.get(name))
    ]
    if stated:
        yield f"The priors were: {'; '.join(stated)}."
        yield "The tables below have the rest of the hierarchy, and every hyperparameter."
    if fixed := [name for name in ("weights", *layout.parameters) if name in fit._run.constants]:
        yield f"The {joined(name.replace('_', ' ') for name in fixed)} were held fixed."


def _run(fit: Fit) -> Iterator[str]:
    draws, found = fit._clusters.draws, provenance.settings(fit)
    thin, tune = found.get("sweeps per draw", 1), found.get("tuning sweeps")
    details = [
        f", one for every {thin} sweeps" * (thin > 1),
        f", {per_sweep} for every sweep" if (per_sweep := found.get("draws per sweep")) else "",
        f", after {tune:,} tuning sweeps" if tune is not None else "",
        f" (random seed: {found['random seed']})",
    ]
    yield (
        f"Gibbs sampling with {found.get('sampled by', 'PyMC')} gave "
        f"{counted(draws.n_chains, 'chain')} of {counted(draws.n_draws, 'draw')}{''.join(details)}."
    )


def _clusters(fit: Fit) -> Iterator[str]:
    if fit.joined:
        yield "In each draw, components were joined into groups, starting with the least separated."
    if fit._clusters.is_consensus:
        yield (
            "No one set of groups had half of the draws, so their consensus is reported: rows were "
            f"parted where {APART:.0%} of the draws parted them."
        )
    yield f"The result was {fit.diagnostics.count.phrase}."
    if fit.identified and fit.n_clusters > 1:
        kept = counted(len(fit._clusters), "draw")
        yield f"The clusters are described by {kept}, relabelled to match."


def _diagnostics(fit: Fit) -> Iterator[str]:
    table = fit.diagnostics.table.dropna()
    if len(table):
        yield (
            f"Among the quantities checked, R-hat was at most {table['r_hat'].max():.3f} and the "
            f"effective sample size at least {table['ess'].min():,.0f}."
        )
    for problem in fit.diagnostics.problems or ["The diagnostics found no problem."]:
        yield re.split(r"(?<=\.) (?=[A-Z])", problem)[0]  # The rest is advice.


def _estimation(fit: EMFit, result: Result) -> Iterator[str]:
    target = "maximum likelihood" if fit.prior is None else "posterior mode"
    ending = "converged in" if fit.converged else "had not converged after"
    yield (
        f"EM sought the {target}, and {ending} {counted(fit.n_iter, 'step')} at a log "
        f"likelihood of {fit.log_likelihood:,.1f} (random seed: {fit.random_seed})."
    )
    if isinstance(result, Selection):
        criterion = CRITERION_NAMES[deciding_criterion(result)]
        yield f"It was the best of {counted(len(result.fits), 'fit')} by the {criterion} criterion."
