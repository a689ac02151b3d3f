"""What a fit found, in plain sentences."""

from collections.abc import Iterator

import numpy as np

from bayesmix.em import EMFit, Selection
from bayesmix.families.tables import missing_cells
from bayesmix.posterior.clustering import cluster_sizes
from bayesmix.posterior.fit import Fit
from bayesmix.posterior.mixtures import FEWEST_ROWS
from bayesmix.posterior.predict.strays import stray_notes
from bayesmix.present.any_result import Clustering, Result, as_clustering
from bayesmix.present.comparison.printout import criteria_verdict
from bayesmix.present.plots.scatter import UNSURE
from bayesmix.support.panels import counted
from bayesmix.support.wording import joined, to_precision

_SEPARATES, _IRRELEVANT = 0.1, 0.05


def findings(result: Result) -> list[str]:
    fit = as_clustering(result)
    sentences = list(_count(result))
    if fit.n_clusters > 1:
        sentences += [_sizes(fit), *_unused(fit), *_variables(fit), _certainty(fit)]
    sentences += [*_names(fit), *stray_notes(fit.strays)]
    if isinstance(fit, Fit) and fit.diagnostics.healthy:
        sentences.append("The checks of the sampler found no problem.")
    return sentences


def problems(result: Result) -> list[str]:
    """Reasons not to take the findings as they stand."""
    fit = as_clustering(result)
    if isinstance(fit, EMFit) and not fit.converged:
        return [f"EM had not converged after {counted(fit.n_iter, 'step')}."]
    return list(fit.diagnostics.problems) if isinstance(fit, Fit) else []


def describe_data(fit: Clustering) -> list[str]:
    schema, values = fit.schema, fit.table.values
    sentences = [
        f"The data have {fit.table.describe_rows()} of "
        f"{counted(len(schema.inputs), 'variable')}: {joined(map(repr, schema.inputs), 12)}."
    ]
    if n_missing := int(fit.table.row_weights @ missing_cells(values, schema).sum(axis=1)):
        sentences.append(f"Missing cells: {n_missing:,}. No row was dropped.")
    if fit.table.survey_weights is not None:
        sentences.append(
            "Weights and means estimate the population's; counts of rows are the sample's."
        )
    if schema.set_aside:
        unused = joined((f"{name!r} ({why})" for name, why in schema.set_aside.items()), 30)
        sentences.append(f"Not used: {unused}.")
    return [" ".join(sentences), *schema.notes]


def _count(result: Result) -> Iterator[str]:
    fit = as_clustering(result)
    clusters = counted(fit.n_clusters, "cluster")
    if isinstance(result, Selection):
        yield f"The best of {counted(len(result.fits), 'EM fit')} has {clusters}."
        yield criteria_verdict(result)
    elif not isinstance(fit, Fit):
        yield f"EM was asked for {clusters}; it did not choose that number."
    else:
        yield fit.diagnostics.count.sentence


def _sizes(fit: Clustering) -> str:
    sizes = cluster_sizes(fit)
    if sizes.min() == sizes.max():
        return f"The clusters hold {counted(sizes[0], 'row')} each."
    if len(sizes) > 8:
        return f"The clusters hold from {sizes.min():,} to {sizes.max():,} rows."
    return f"The clusters hold {joined(f'{size:,}' for size in sizes)} of the rows."


def _names(fit: Clustering) -> Iterator[str]:
    if not (known := fit.table.known):
        return
    is_known = fit.cluster_names.isin(known.names)
    named = joined((f"{k} is {name!r}" for k, name in fit.cluster_names[is_known].items()), 20)
    n_labelled = int(fit.table.row_weights @ (known.codes >= 0))
    yield f"From the known labels of {counted(n_labelled, 'row')}, cluster {named}."
    if new := joined(map(str, is_known.index[~is_known])):
        yield f"No known class is in cluster {new.replace(' and ', ' or ')}."


def _unused(fit: Clustering) -> Iterator[str]:
    if unused := joined(map(str, np.flatnonzero(cluster_sizes(fit) == 0))):
        yield f"No row has cluster {unused.replace(' and ', ' or ')} as its most probable one."


def _variables(fit: Clustering) -> Iterator[str]:
    scores = fit.relevance["score"]
    leading = scores[scores >= _SEPARATES].head(3)
    if fit._is_regression:
        response, *predictors = fit.schema.columns
        ways = [
            "height" if name == response else f"the slope of {name!r}" for name in leading.index
        ]
        yield (
            f"Each cluster is a regression of {response!r} on {joined(map(repr, predictors), 6)}. "
            f"The lines differ most in {joined(ways) or 'their noise, if at all'}."
        )
        return
    if leading.empty:
        yield "The clusters' averages are alike, so they differ in spread or correlation if at all."
        return
    shares = joined(f"{name!r} ({score:.0%})" for name, score in leading.items())
    most = " most" if len(leading) < len(scores) else ""
    yield f"By the share of variance that lies between them, the clusters differ{most} in {shares}."
    if fit.identified and (name := leading.index[0]) in fit.schema.continuous:
        # The mean of a cluster of a row or two is mostly its prior's.
        means = fit.means[name][cluster_sizes(fit) >= FEWEST_ROWS].sort_values()
        if len(means) > 1:
            span = means.iloc[-1] - means.iloc[0]
            ends = [f"{to_precision(mean, span / 10)} in cluster {k}" for k, mean in means.items()]
            yield f"The mean of {name!r} runs from {ends[0]} to {ends[-1]}."
    if len(idle := scores.index[scores < _IRRELEVANT]):
        yield f"The clusters' averages hardly differ in {joined(map(repr, idle), 6)}."


def _certainty(fit: Clustering) -> str:
    n_unsure = int(fit.table.row_weights @ (fit.uncertainty.to_numpy() > UNSURE))
    if not n_unsure:
        return f"Every row belongs to its cluster with a probability of at least {1 - UNSURE:.0%}."
    share = n_unsure / fit.table.total_weight
    return (
        f"For {counted(n_unsure, 'row')} ({'under 1%' if share < 0.01 else f'{share:.0%}'}) the "
        f"cluster is in doubt: its probability is under {1 - UNSURE:.0%}."
    )
