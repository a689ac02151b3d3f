"""`bm.report`: fill the template and write it."""

from os import PathLike
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from bayesmix.present.any_result import Result
from bayesmix.present.comparison import Comparison
from bayesmix.present.report import of_comparison, of_estimates, of_fit, provenance
from bayesmix.support.atomic import replacing


def report(
    result: Result | Comparison,
    path: str | PathLike[str],
    *,
    title: str | None = None,
    estimates: Any = (),
) -> Path:
    """Write one self-contained HTML file: findings, plots, tables, diagnostics, priors and seed.

    The page has no script and loads nothing. Its plots show the rows' values, and it names up to
    eight strays by their index. It holds no cells of unused columns.

    Parameters
    ----------
    result : Fit, EMFit, Selection or Comparison
    path : str or path
        If writing fails, an existing file stays as it was.
    title : str, optional
    estimates : table or list of tables
        From the fit's `membership_effects`, `outcome_means` and `proportions`. Each is plotted.

    Returns
    -------
    pathlib.Path
        The file.
    """
    tables = of_estimates.as_tables(estimates)
    if tables and isinstance(result, Comparison):
        raise ValueError("estimates= belongs in the report on one fit, not on a comparison.")
    environment = Environment(
        loader=PackageLoader(__package__, ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    with replacing(path) as temporary:
        if isinstance(result, Comparison):
            usual_title, sections = "Comparison of clusterings", of_comparison.sections(result)
        else:
            usual_title, sections = "Cluster analysis", of_fit.sections(result, tables)
        page = environment.get_template("template.html").render(
            title=title or usual_title, sections=sections, versions=provenance.versions()
        )
        temporary.write_text(page, encoding="utf-8", errors="replace")
    return Path(path).expanduser()
