"""The arguments. Nothing here imports a library, so that --help is instant."""

import argparse
import contextlib
from typing import Any, NoReturn

from bayesmix import __version__

MODELS = {
    "sparse": "groups of components, as bm.fit finds",
    "nested": "clusters of any shape (a mixture of mixtures)",
    "finite": "a prior on the number of components",
}
COVARIANCES = ("pooled", "full", "tied", "diagonal", "spherical")
EM_COVARIANCES = (
    *("EII", "VII", "EEI", "VEI", "EVI", "VVI"),
    *("EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV", "all"),
)
# The flags that list columns, each named as its argument is.
KINDS = {
    "continuous": "plain measurements, whatever they look like",
    "ordinal": "answers on an ordered scale; give text its order, as in agree=no,unsure,yes",
    "categorical": "categories; with no name, every column of text but label",
    "counts": "counts",
}
_MODEL_HELP = "; ".join(f"{name}: {meaning}" for name, meaning in MODELS.items())
_NAMES: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "NAME"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"bayesmix: error: {message} (see {self.prog} --help)\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="bayesmix",
        description="Find the clusters in a table, and how sure they are.",
        epilog="example: bayesmix fit data.csv --report out.html --labels out.csv --seed 1",
    )
    parser.add_argument("--version", action="version", version=f"bayesmix {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, title="commands")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")

    fit = command("fit", "cluster the rows of a file")
    _add_report(fit)
    _add_labels(fit)
    fit.add_argument("--save", metavar="FILE", help="write the fit as netCDF, for predict")
    _add_columns(fit)
    _add_model(fit, "--model", default="sparse", help=f"{_MODEL_HELP} (default: sparse)")

    compare = command("compare", "fit several models to a file and compare them")
    _add_report(compare)
    _add_columns(compare)
    help_text = f"{_MODEL_HELP}; em: EM and the criteria (default: all that suit the columns)"
    _add_model(compare, "--models", "em", nargs="+", help=help_text)

    predict = command("predict", "assign the rows of a file to the clusters of a saved fit")
    predict.add_argument("fit", help="a file from `bayesmix fit --save`")
    _add_labels(predict, " (default: standard output)")

    for each in (fit, compare, predict):
        each.add_argument("data", help="a CSV, TSV, Parquet or xlsx file")
        each.add_argument("--traceback", action="store_true", help="show where an error arose")
        _add_reading(each)
    return parser


def _add_report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--report", metavar="FILE", help="write a self-contained HTML report")
    parser.add_argument("--quiet", action="store_true", help="print only warnings and errors")


def _add_labels(parser: argparse.ArgumentParser, default: str = "") -> None:
    help_text = f"write the rows as CSV, with their cluster and probabilities{default}"
    parser.add_argument("--labels", metavar="FILE", help=help_text)


def _add_columns(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("columns (names apart by spaces or commas)").add_argument
    add("--columns", help="use only these (default: all that can be used)", **_NAMES)
    add("--exclude", help="leave these out", **_NAMES)
    for kind, meaning in KINDS.items():
        bare: dict[str, Any] = {"nargs": "*", "default": None} if kind == "categorical" else {}
        add(f"--{kind}", help=f"model these as {meaning}", **_NAMES | bare)
    angles: dict[str, Any] = _NAMES | {"type": _period, "metavar": "NAME=PERIOD"}
    add("--circular", help="angles or times of day, as in heading=360", **angles)
    limits: dict[str, Any] = _NAMES | {"type": _limits, "metavar": "NAME=LOW:HIGH"}
    add("--limits", help="a cell at a limit means this or beyond, as in lead=0.5:", **limits)
    codes = "codes for a missing cell, as in -999 age=98,99; with none, no code is looked for"
    add("--missing", nargs="*", action="extend", metavar="[NAME=]CODE", help=codes)
    add("--weights", metavar="NAME", help="the column that says how often each row occurred")
    add("--known-labels", metavar="NAME", help="the column of classes, empty where unknown")
    add("--response", metavar="NAME", help="cluster by how this depends on the predictors")
    add("--predictors", help="of the response, in a mixture of regressions", **_NAMES)
    add("--survey-weights", metavar="NAME", help="the column of sampling weights")


def _add_model(parser: argparse.ArgumentParser, flag: str, *others: str, **choice: Any) -> None:
    add = parser.add_argument_group("model and sampling").add_argument
    add(flag, choices=[*MODELS, *others], **choice)
    switch, of_em = argparse.BooleanOptionalAction, EM_COVARIANCES if "em" in others else ()
    structures = ", ".join(COVARIANCES) + "; for em alone, an mclust name or all" * bool(of_em)
    add("--n-clusters", type=_positive, metavar="N", help="fit exactly this many clusters")
    add("--max-clusters", type=_positive, metavar="N", help="the cap on the number of clusters")
    add("--max-components", type=_positive, metavar="N", help="the cap on their components")
    add("--join", action=switch, help="join components into groups")
    add("--covariance", choices=[*COVARIANCES, *of_em], metavar="NAME", help=structures)
    add("--tails", choices=["student", "gaussian"], help="of a component")
    add("--blur", action=switch, help="overlook directions of almost no variance")
    add("--axes", type=_axes, metavar="N", help="reduce the columns to so many axes; 0 for none")
    add("--resolution", type=float, metavar="STEP", help="the rounding step; 0 for exact values")
    add("--shrinkage", action=switch, help="discount irrelevant variables")
    add("--pooled-categories", action=switch, help="discount irrelevant categories")
    add("--overdispersed", action=switch, help="negative binomial counts, not Poisson")
    add("--subcomponents", type=_positive, metavar="N", help="Gaussians in a nested cluster")
    add("--seed", type=_natural, metavar="N", help="makes the result repeatable")
    add("--draws", type=_positive, metavar="N", help="draws to keep from each chain")
    add("--tune", type=_natural, metavar="N", help="sweeps to discard first")
    add("--thin", type=_positive, metavar="N", help="sweeps per kept draw")
    add("--chains", type=_positive, metavar="N", help="the number of chains")
    add("--cores", type=_positive, metavar="N", help="the number of threads")


def _period(text: str) -> tuple[str, float]:
    name, _, period = text.rpartition("=")
    with contextlib.suppress(ValueError):
        if name:
            return name, float(period)
    raise argparse.ArgumentTypeError(f"expected NAME=PERIOD, as in heading=360, not {text!r}")


def _limits(text: str) -> tuple[str, tuple[float | None, ...]]:
    name, _, ends = text.rpartition("=")
    with contextlib.suppress(ValueError):
        if name and ends.count(":") == 1:
            return name, tuple(float(end) if end else None for end in ends.split(":"))
    raise argparse.ArgumentTypeError(f"expected NAME=LOW:HIGH, as in lead=0.5:, not {text!r}")


def _axes(text: str) -> int | bool:
    return _natural(text) or False


def _add_reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading the file (usually not needed)").add_argument
    add("--encoding", default="utf-8", metavar="NAME", help="such as cp1252 (default: utf-8)")
    add("--sep", type=_separator, metavar="CHAR", help="the character between cells, or 'tab'")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--header", type=_header, default="infer", metavar="N", help="lines above it, or 'none'")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")


def _natural(text: str, least: int = 0) -> int:
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"expected a whole number from {least} up, not {text!r}")
    return int(text)


def _positive(text: str) -> int:
    return _natural(text, 1)


def _separator(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text


def _header(text: str) -> int | str | None:
    return None if text.lower() == "none" else text if text == "infer" else _natural(text)
