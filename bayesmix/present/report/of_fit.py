"""The sections of a report on one fit."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayesmix.em import Selection
from bayesmix.posterior.clustering import cluster_sizes
from bayesmix.posterior.fit import Fit
from bayesmix.present import plots
from bayesmix.present.any_result import (
    Clustering,
    Result,
    as_clustering,
    deciding_criterion,
)
from bayesmix.present.comparison.printout import choices_table
from bayesmix.present.plots.items import has_only_items, item_levels, items_size
from bayesmix.present.plots.lines import coefficient_panels
from bayesmix.present.plots.ranking import telling_variables
from bayesmix.present.plots.scatter import DEFAULT_PAIRS, is_projected
from bayesmix.present.plots.summaries import MOST_VARIABLES, list_height, profile_size
from bayesmix.present.report import findings, methods, of_estimates, provenance
from bayesmix.present.report.blocks import (
    Block,
    Paragraph,
    Section,
    Sentences,
    listing,
    picture,
    rounded,
)

_MOST_PARAMETERS, _MOST_DECISIONS, _MOST_CLUSTERS = 2000, 30, 12


def sections(result: Result, estimates: list[pd.DataFrame]) -> list[Section]:
    fit = as_clustering(result)
    found = {
        "Findings": [*verdict(result), Sentences(findings.describe_data(fit))],
        "The clusters": list(_lines(fit) if fit._is_regression else _clusters(fit)),
        "How many clusters": list(count(result)),
        "Which variables matter": [] if fit._is_regression else list(_variables(fit)),
        "The clusters and other variables": list(of_estimates.blocks(estimates)),
        "Diagnostics": list(_diagnostics(fit)) if isinstance(fit, Fit) else [],
        "What was chosen automatically": list(_decisions(fit)),
        "Model, priors and seed": [
            Paragraph(methods.paragraph(result, bool(estimates))),
            *provenance.method(fit),
        ],
    }
    return [Section(title, blocks) for title, blocks in found.items() if blocks]


def verdict(result: Result) -> list[Block]:
    return [Sentences(findings.findings(result)), Sentences(findings.problems(result), True)]


def count(result: Result) -> Iterator[Block]:
    if isinstance(result, Fit):
        claim, caption = result.diagnostics.count, "The probability of each number of clusters"
        if claim.doubts:
            caption = "How often the draws have each number of clusters"
        caption += "." if result.n_clusters_prior is None else ", beside the prior."
        if not claim.was_given:
            yield picture(lambda ax: plots.n_clusters(result, ax=ax), (7, 3), caption)
        if result.joined and len(result.tree) > 1:
            caption = "How one draw's components join into groups. Higher joins span deeper gaps."
            yield picture(lambda ax: plots.tree(result, ax=ax), (8.6, 3.8), caption)
    elif isinstance(result, Selection):
        caption = "Each criterion at its best covariance structure. A ring marks its choice."
        yield picture(lambda ax: plots.criteria(result, ax=ax), (7, 3.6), caption)
        deciding = deciding_criterion(result)
        caption = "The deciding criterion, for each covariance structure."
        yield picture(lambda ax: plots.criteria(result, deciding, ax=ax), (7, 3.4), caption)
        yield listing(choices_table(result.choices).rename_axis(None), "Each criterion's choice")


def mixing_table(fit: Fit) -> Block:
    table = fit.diagnostics.table.rename_axis(None)
    formats = {"R-hat": ("r_hat", "{:.3f}"), "effective draws": ("ess", "{:,.0f}")}
    columns = {title: table[c].map(f.format, "ignore") for title, (c, f) in formats.items()}
    caption = "R-hat should be near 1. Of each kind of parameter, the least settled is shown."
    return listing(pd.DataFrame(columns), caption)


def cluster_table(fit: Clustering) -> Block:
    sizes = cluster_sizes(fit)
    average = np.diag(fit.mean_membership)
    table = pd.DataFrame({"rows": sizes}).map("{:,}".format)
    if fit.table.known:
        table.insert(0, "name", fit.cluster_names.map(str))
    if fit.identified:
        table["weight"] = fit.weights.map("{:.3f}".format)
    table["average certainty"] = pd.Series(average).map("{:.0%}".format, "ignore")
    return listing(table.rename_axis(columns="cluster"), "Sizes")


def _certainty(fit: Clustering) -> Iterator[Block]:
    yield cluster_table(fit)
    if fit.n_clusters > 1:
        caption = f"Mean probability of each cluster, by label (entropy {fit.entropy:.2f})"
        table = fit.mean_membership.map("{:.3f}".format, "ignore")
        yield listing(table, caption, folded=fit.n_clusters > _MOST_CLUSTERS)


def _lines(fit: Clustering) -> Iterator[Block]:
    if fit.identified:
        caption = "The rows, and each cluster's line."
        yield picture(lambda ax: plots.regressions(fit, ax=ax), (8.6, 5.4), caption)
        caption, (size, shape) = "Each line's coefficients and noise.", coefficient_panels(fit)
        yield picture(lambda axes: plots.coefficients(fit, axes=axes), size, caption, shape)
        yield _parameters(fit)
    yield from _certainty(fit)


def _clusters(fit: Clustering) -> Iterator[Block]:
    n_variables = len(fit.schema.columns)
    if n_variables > 1:
        shown = "weighted sums of the measurements" if is_projected(fit) else "variables"
        caption = f"The rows, on the two {shown} that show the clusters best."
        yield picture(lambda ax: plots.clusters(fit, ax=ax), (8.6, 5.4), caption)
    caption = "The fitted distribution over the data. It should follow them closely."
    yield picture(lambda ax: plots.density(fit, ax=ax), (8.6, 3.8), caption)
    if fit.n_clusters > 1 and not has_only_items(fit):
        caption = "What each cluster looks like: its averages, and its share of each category."
        yield picture(lambda ax: plots.profiles(fit, ax=ax), profile_size(fit), caption)
    if fit.n_clusters > 1 and fit.identified and item_levels(fit):
        caption = "Each cluster's probability of each answer"
        caption += ", with 95% intervals." if isinstance(fit, Fit) else "."
        size = items_size(fit, MOST_VARIABLES)
        yield picture(lambda ax: plots.profiles(fit, items=True, ax=ax), size, caption)
    yield from _certainty(fit)
    if fit.identified:
        yield _parameters(fit)
    if n_variables > 2:
        names = telling_variables(fit, DEFAULT_PAIRS)
        n, caption = len(names), "The variables that show the clusters best, pair by pair."
        size = (1.4 + 1.8 * n, 1 + 1.6 * n)
        yield picture(lambda axes: plots.pairs(fit, names, axes=axes), size, caption, (n, n))


def _parameters(fit: Clustering) -> Block:
    table = fit.summary()
    caption = "Every cluster's parameters" + ", with 95% intervals" * isinstance(fit, Fit)
    if len(table) > _MOST_PARAMETERS:
        kept = set(fit.relevance.index[: max(1, _MOST_PARAMETERS // (2 * fit.n_clusters))])
        features = [
            feature
            for part in fit._clusters.draws.parts
            for name, span in zip(part.family.columns.names, part.spans, strict=True)
            for feature in part.features[span] * (name in kept)
        ]
        table = table[table.index.isin(["", *features], level="variable")]
        caption += f", for the {len(kept)} most relevant variables"
    return listing(rounded(table), caption, folded=True)


def _variables(fit: Clustering) -> Iterator[Block]:
    n_variables = len(fit.schema.columns)
    if fit.n_clusters > 1 and n_variables > 1:
        size = (7, list_height(min(n_variables, MOST_VARIABLES)))
        caption = "The longer the bar, the more the clusters' averages differ in that variable."
        yield picture(lambda ax: plots.relevance(fit, ax=ax), size, caption)


def _decisions(fit: Clustering) -> Iterator[Block]:
    table = fit.decisions.set_index(["what", "column"])
    if len(table):
        caption = "Each choice, why it was made, and the argument that overrides it"
        yield listing(table, caption, folded=len(table) > _MOST_DECISIONS, words=True)


def _diagnostics(fit: Fit) -> Iterator[Block]:
    yield Sentences(fit.diagnostics.sentences)
    yield mixing_table(fit)
    caption = "The number of clusters in each draw. The chains should look alike."
    yield picture(lambda ax: plots.n_clusters_trace(fit, ax=ax), (8.6, 2.2), caption)
    caption = "The sizes of the clusters in each draw, from the largest to the smallest."
    yield picture(lambda ax: plots.sizes_trace(fit, ax=ax), (8.6, 3), caption)
    if fit.n_clusters > 1:
        caption = "The clusters' parameters in each draw. Each should make its own cloud."
        yield picture(lambda axes: plots.point_process(fit, axes=axes), (8.6, 3.8), caption, (1, 2))
        caption = "How often two rows share a cluster. Sharp dark blocks mean clear clusters."
        yield picture(lambda ax: plots.co_clustering(fit, ax=ax), (5.8, 4.8), caption)
