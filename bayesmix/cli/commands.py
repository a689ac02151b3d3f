"""What each command does."""

import sys
from argparse import Namespace
from typing import Any

import bayesmix as bm
from bayesmix.cli import inputs, outputs
from bayesmix.cli.parser import EM_COVARIANCES, MODELS
from bayesmix.data.table import Table
from bayesmix.families.tables import conform
from bayesmix.support.arguments import repeatable_seed
from bayesmix.support.limits import MAX_CORRELATED

_MODEL_OPTIONS = (
    "n_clusters",
    "max_clusters",
    "max_components",
    "join",
    "covariance",
    "tails",
    "blur",
    "axes",
    "resolution",
    "shrinkage",
    "pooled_categories",
    "overdispersed",
    "subcomponents",
)
_SAMPLER_OPTIONS = ("draws", "tune", "thin", "chains", "cores")
# For the models that have no axes, on a table too wide for full covariances.
_WITHOUT_CORRELATIONS = {"finite": "diagonal", "em": ("diagonal", "spherical")}


def fit(options: Namespace) -> None:
    files = {"--save": options.save, "--labels": options.labels, "--report": options.report}
    outputs.check_destinations(files, [options.data])
    tables, cells = inputs.read_for_fitting(options)
    table, written = tables(options.model == "sparse"), options.labels and cells.written()
    del tables, cells  # They take several times the memory of the table.
    from bayesmix.fitting import fit_preset  # PyMC takes seconds to load, and predict needs none.

    result = fit_preset(options.model, table, **_arguments(options))
    # The fit goes first: the other two can be made again from it.
    if options.save:
        result.save(options.save)
    if options.labels:
        outputs.write_labels(written, result.membership, options.labels, _names(result))
    _finish(result, "Clusters in", options, files)


def compare(options: Namespace) -> None:
    files = {"--report": options.report}
    outputs.check_destinations(files, [options.data])
    tables = inputs.read_for_fitting(options)[0]
    models = _models_to_compare(tables, options)
    options.seed = repeatable_seed(options.seed)  # One for all, so that --seed can repeat the run.
    results = {}
    for model, table in models.items():
        if not options.quiet:
            print(f"Fitting {model}", file=sys.stderr)
        results[model] = _one_of_several(model, table, options)
    _finish(bm.compare(results), "Clusterings of", options, files)


def predict(options: Namespace) -> None:
    outputs.check_destinations({"--labels": options.labels}, [options.fit, options.data])
    saved = bm.load(options.fit)
    rows, cells = inputs.read_for_predicting(options, saved.schema)
    table = conform(rows, saved.schema)
    membership, typicality = saved.predict_proba(table), saved.typicality(table)
    outputs.write_labels(cells.written(), membership, options.labels, _names(saved), typicality)


def _names(result: Any) -> Any:
    return result.cluster_names if result.table.known else None


def _models_to_compare(tables: inputs.Tables, options: Namespace) -> dict[str, Table]:
    """Each with the default fit's table, or else with the one that its own constructor makes."""
    # The other two cannot fit a given count, but only pick the draws that happen to have it.
    usual = ["sparse", "em"] if options.n_clusters else [*MODELS, "em"]
    table, models = tables(True), {}
    for model in options.models or usual:
        try:
            models[model] = _accepted(model, tables(False) if _refusal(model, table) else table)
        except ValueError:
            if options.models:
                raise
    if options.covariance in EM_COVARIANCES and "em" not in models:
        raise ValueError(f"Only em takes --covariance {options.covariance}. Add it to --models.")
    return models


def _accepted(model: str, table: Table) -> Table:
    if refusal := _refusal(model, table):
        raise ValueError(f"The {model} model takes {refusal}.")
    return table


def _refusal(model: str, table: Table) -> str | None:
    schema = table.schema
    if model in ("nested", "em") and table.known:
        return "no known labels"
    if model == "nested" and schema.columns != schema.continuous:
        return "only continuous columns"
    if model == "em" and not all(each.is_plain for each in schema.recordings.values()):
        return "no ordinal, limited or circular columns"
    return None


def _arguments(options: Namespace) -> dict[str, Any]:
    given = {name: getattr(options, name) for name in (*_MODEL_OPTIONS, *_SAMPLER_OPTIONS)}
    return given | {"random_seed": options.seed, "progressbar": _shows_progress(options)}


def _shows_progress(options: Namespace) -> bool:
    return not options.quiet and sys.stderr.isatty()


def _one_of_several(model: str, table: Table, options: Namespace) -> Any:
    """Each model takes the options that apply to it."""
    from bayesmix.fitting import fit_preset, unsuited

    arguments = _arguments(options)
    if model != "em" and options.covariance in EM_COVARIANCES:
        arguments["covariance"] = None
    if len(table.schema.continuous) > MAX_CORRELATED and not arguments["covariance"]:
        arguments["covariance"] = _WITHOUT_CORRELATIONS.get(model)
    if model != "em":
        result = fit_preset(model, table, **arguments | dict.fromkeys(unsuited(model)))
        if result._run.settings.get("interrupted"):
            raise KeyboardInterrupt  # The sampler took it, and the next model would start.
        return result
    counts = options.n_clusters or (options.max_clusters and range(1, options.max_clusters + 1))
    if options.covariance == "pooled":
        arguments["covariance"] = "full"  # Pooling is a prior on full covariances, which EM lacks.
    shared = ("covariance", "cores", "random_seed", "progressbar")
    return bm.select(table, counts, **{name: arguments[name] for name in shared})


def _finish(result: Any, lead: str, options: Namespace, files: dict[str, str | None]) -> None:
    if options.report:
        bm.report(result, options.report, title=f"{lead} {inputs.file_name(options)}")
    if not options.quiet:
        print(result)
        if names := ", ".join(filter(None, files.values())):
            print(f"\nWrote {names}.")
