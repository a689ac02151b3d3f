"""The sections of a report on a comparison."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from bayesmix.posterior.fit import Fit
from bayesmix.present import plots
from bayesmix.present.any_result import Clustering, Result, as_clustering
from bayesmix.present.comparison import Comparison
from bayesmix.present.comparison.printout import fits_table
from bayesmix.present.plots.choices import agreement_size
from bayesmix.present.plots.ranking import telling_variables
from bayesmix.present.plots.summaries import list_height
from bayesmix.present.report import findings, of_fit, provenance
from bayesmix.present.report.blocks import Block, Section, Sentences, listing, picture

_HEADINGS = {
    "n_clusters": "clusters",
    "elpd_loo": "LOO",
    "p_loo": "effective parameters",
    "elpd_diff": "less the best",
    "diff_se": "se of that",
}


def sections(comparison: Comparison) -> list[Section]:
    results = {name: comparison.fits[name] for name in comparison.table.index}
    fits = [as_clustering(result) for result in results.values()]
    opening = [
        Sentences(comparison.findings),
        Sentences(comparison.caveats, alarming=True),
        Sentences(findings.describe_data(fits[0])),
    ]
    plane = telling_variables(fits[0], 2)
    return [
        Section("Findings", opening),
        Section("Side by side", list(_side_by_side(comparison))),
        *(Section(f"Fit: {name}", list(_one(result, plane))) for name, result in results.items()),
    ]


def _side_by_side(comparison: Comparison) -> Iterator[Block]:
    caption = "LOO is the expected log density of new rows: larger is better. EM fits have none."
    yield listing(fits_table(comparison.table).rename(columns=_HEADINGS), caption)
    if (n_ranked := comparison.table["elpd_diff"].count()) > 1:
        caption = "How far each fit's LOO is from the best, give or take two standard errors."
        yield picture(lambda ax: plots.loo(comparison, ax=ax), (7, list_height(n_ranked)), caption)
    if len(comparison.fits) > 1:
        caption = "How well the fits' labels agree: 1 is identical, and 0 is no better than chance."
        size = agreement_size(comparison)
        yield picture(lambda ax: plots.agreement(comparison, ax=ax), size, caption)


def _one(result: Result, plane: list[str]) -> Iterator[Block]:
    fit = as_clustering(result)
    yield from of_fit.verdict(result)
    caption = "Each fit numbers its own clusters, from the largest."
    yield picture(partial(_draw_rows, fit, plane), (7.6, 4.4), caption)
    yield from of_fit.count(result)
    details = [of_fit.cluster_table(fit)]
    if isinstance(fit, Fit):
        details.append(of_fit.mixing_table(fit))
    yield Section("Sizes, diagnostics, priors and seed", details + provenance.method(fit))


def _draw_rows(fit: Clustering, plane: list[str], ax: Any) -> None:
    plots.clusters(fit, *(name for name in plane if name in fit.schema.columns), ax=ax)
