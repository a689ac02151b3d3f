"""The model that `bm.fit` declares for a table, and the record of what it chose."""

import json
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
import pymc as pm

from bayesmix.data.axes.choice import choose_axes
from bayesmix.data.scales import measure
from bayesmix.data.table import Table
from bayesmix.families import family_of
from bayesmix.gibbs.schedule import require_room
from bayesmix.model.sampling import sparse_mixture
from bayesmix.model.sampling.sampler import Sampling, start_sampling
from bayesmix.posterior.draws import NO_CLASS
from bayesmix.posterior.fit import join_components
from bayesmix.posterior.identify.classes import find_holdings
from bayesmix.posterior.identify.grouping import FEWEST_WITH_ENOUGH, require_room_for_classes
from bayesmix.posterior.identify.separation import SPECK_ROWS
from bayesmix.posterior.mixtures import FEWEST_ROWS
from bayesmix.posterior.raw import read_run
from bayesmix.support import arviz_api
from bayesmix.support.arguments import whole_number
from bayesmix.support.panels import counted

_FIRST_CAP, _LAST_CAP = 20, 320
# Above this many cells, one short chain tries the cap before the whole run is paid for.
_CELLS_WORTH_A_TRIAL = 20_000
_TRIAL: dict[str, Any] = {"chains": 1, "tune": 30, "draws": 20, "thin": 1, "progressbar": False}
_TRIAL_ROWS_PER_COMPONENT = 250
# Under this Dirichlet parameter every component has rows.
_FILLING_CONCENTRATION = 4.0
_OF_POISSON = {"rates", "count_shape", "count_rate", "count_hypershape", "count_hyperrate"}
_GROSS = 10
_MOST_DRAWN_COPIES = 10_000
_MOST_PER_CLUSTER = 4
# With this many rows to a cluster, one of a row or two holds strays.
_AMPLE_ROWS = 10
_FEW_DRAWS = 0.1
# A blur of more than this share of a column's standard deviation is worth a word.
_NOTABLE_BLUR = 0.04


@dataclass
class Plan:
    """`declaring` holds the arguments of `sparse_mixture`, and `sampling` those of `sample`."""

    table: Table
    declaring: dict[str, Any]
    sampling: dict[str, Any]
    join: bool
    decisions: list[dict[str, str]] = field(default_factory=list)
    latest: Sampling | None = None

    def record(self, what: str, why: str, override: str, column: str = "") -> None:
        self.decisions.append({"what": what, "column": column, "why": why, "override": override})

    def choose(self, name: str, value: Any, why: str) -> None:
        """Settle an argument, unless the user has."""
        if name not in self.declaring:
            self.declaring[name] = value
            self.record(f"{name}={value!r}", why, name)

    def run(self, n_components: int) -> Any:
        self.latest = None  # Its chains hold copies of the rows.
        self.latest = self._start(self.table, n_components, self.sampling)
        return self.latest.raw

    def try_out(self, n_components: int) -> Any:
        """One short chain, on a sample of the rows if they are many."""
        table, most = self.table, _TRIAL_ROWS_PER_COMPONENT * n_components
        if table.store.is_local and table.n_rows > most and not table.known:
            table = table.excerpt(most)
        trial = self._start(table, n_components, self.sampling | _TRIAL)
        if trial.was_interrupted:
            raise KeyboardInterrupt
        return trial.raw

    @property
    def was_interrupted(self) -> bool:
        return self.latest is not None and self.latest.was_interrupted

    def _start(self, table: Table, n_components: int, sampling: dict[str, Any]) -> Sampling:
        with pm.Model(model=None):  # Apart from any model that the caller has open.
            model = sparse_mixture(table, max_clusters=n_components, **self.declaring)
        return start_sampling(model, **sampling)


def sample_table(
    table: Table,
    options: dict[str, Any],
    sampling: dict[str, Any],
    n_clusters: int | None,
    join: bool | None,
) -> Sampling:
    """A run whose draws say how they are to be joined and what was chosen for them."""
    declaring = {name: value for name, value in options.items() if value is not None}
    most, cap = (declaring.pop(name, None) for name in ("max_clusters", "max_components"))
    n_clusters, most, cap = _checked_counts(
        table, n_clusters=n_clusters, max_clusters=most, max_components=cap
    )
    require_room_for_classes(table.n_classes, n_clusters, most)
    is_usual = any(family_of(each.kind).is_joined for each in table.schema.kinds)
    plan = Plan(table, declaring, sampling, bool(is_usual if join is None else join))
    if table.schema.continuous:
        _choose_components(plan)
    _choose_for_discrete_columns(plan)
    if join is None and plan.join:
        why = "a group needs several if it is skewed or bent, or its items depend on each other"
        plan.record("components are joined into groups", why, "join")

    raw: Any = None
    if plan.join or n_clusters is None:
        cap = cap if plan.join else min(filter(None, (cap, most)), default=None)
        raw = plan.run(cap) if cap else _run_with_room(plan, n_clusters, most)
    if n_clusters and (raw is None or _lacks_components(raw, n_clusters)):
        if plan.was_interrupted:
            raise KeyboardInterrupt
        raw = _run_with_exactly(plan, n_clusters, cap)
    _record_run(plan, raw)
    raw["posterior"].attrs["decisions"] = json.dumps(plan.decisions)
    if plan.join:
        raw["posterior"].attrs["grouping"] = json.dumps(
            {"n_clusters": n_clusters, "max_clusters": most}
        )
    return cast(Sampling, plan.latest)


def _checked_counts(table: Table, **counts: Any) -> list[int | None]:
    given = {name: whole_number(name, n, 1) for name, n in counts.items() if n is not None}
    if wanted := given.get("n_clusters"):
        for name, limit in [*given.items(), ("the number of rows", table.total_weight)]:
            if wanted > limit:
                raise ValueError(f"n_clusters is {wanted:,}, but {name} is only {limit:,}.")
    return [given.get(name) for name in counts]


def _choose_components(plan: Plan) -> None:
    def is_given(*prefixes: str) -> bool:
        return any(name.startswith(prefixes) for name in plan.declaring)

    if not is_given("axes", "covariance", "precision", "mean", "centre", "pooled", "resolution"):
        n_axes, why = choose_axes(plan.table)
        if n_axes and not np.ndim(plan.declaring.get("blur", True)):
            plan.choose("axes", n_axes, why)
    if is_given("precision"):
        plan.choose("covariance", "full", "the hyperparameters given are those of full ones")
    plan.choose("covariance", "pooled", "the data say how alike the components' shapes are")
    if plan.declaring["covariance"] in ("pooled", "full", "tied"):
        if "tails" not in plan.declaring:
            _leave_out_gross_rows(plan)
        plan.choose("tails", "student", "a few far rows should not make a cluster")
        plan.choose("blur", True, "nor should ties, copies or a direction of almost no variance")
        if plan.declaring["blur"] is True and _is_large_histogram(plan):
            why = "the rows are bins with large counts, so each is blurred by its width"
            plan.choose("resolution", 0, why)
    if not is_given("mean"):
        plan.choose("shrinkage", True, "idle columns should not hide clusters")


def _is_large_histogram(plan: Plan) -> bool:
    """Whether rounding alone would have the sweep draw cells for very many copies of the rows."""
    table, recordings = plan.table, plan.table.schema.recordings.values()
    is_rounded = any(each.step for each in recordings) and all(each.is_plain for each in recordings)
    is_heavy = table.total_weight > max(2 * table.n_rows, table.n_rows + _MOST_DRAWN_COPIES)
    return is_rounded and is_heavy and not plan.declaring.get("axes")


def _choose_for_discrete_columns(plan: Plan) -> None:
    schema, given = plan.table.schema, plan.declaring.keys()
    if schema.categorical:
        if given & {"category_concentration", "probabilities"}:
            plan.choose("pooled_categories", False, "the values given are those of a flat prior")
        plan.choose("pooled_categories", True, "idle columns should not divide or hide clusters")
    if schema.counts:
        if given & _OF_POISSON:
            plan.choose("overdispersed", False, "the values given are those of Poisson counts")
        plan.choose("overdispersed", True, "counts that vary widely should not make clusters")


def _leave_out_gross_rows(plan: Plan) -> None:
    """Too few to be a group, they would only make every component's tails as heavy as can be."""
    table = plan.table
    if not table.store.is_local or plan.declaring.get("axes"):
        return
    scales, cells = measure(table), table.values[:, : len(table.schema.continuous)]
    low, high = (scales.midrange + side * _GROSS * scales.range for side in (-1, 1))
    is_gross = ((cells < low) | (cells > high)).any(axis=1)
    if table.known:  # It may be all that its class has.
        is_gross &= table.known.codes < 0
    if 0 < (n_gross := table.row_weights[is_gross].sum()) < SPECK_ROWS:
        plan.table = replace(table, weights=np.where(is_gross, 0, table.row_weights))
        why = f"a cell lies over {_GROSS} times the other rows' range from them"
        plan.record(f"{counted(n_gross, 'row')} labelled but not fitted", why, "tails")


def _run_with_room(plan: Plan, n_clusters: int | None, most: int | None) -> Any:
    """Double the components while they run short, up to two for each group that is allowed."""
    first = _FIRST_CAP + 2 * plan.table.n_classes
    cap = max(first, int(plan.sampling.get("initial_clusters") or 0), 2 * (n_clusters or 0))
    # A trial should not delay the refusal of a run whose weights alone would not fit in memory.
    n_chains = whole_number("chains", plan.sampling.get("chains", 1), 1)
    require_room(16 * cap * n_chains, plan.sampling.get("draws"))
    n_axes = plan.declaring.get("axes")
    width = n_axes if n_axes and isinstance(n_axes, int) else plan.table.values.shape[1]
    trial_first = plan.table.total_weight * width > _CELLS_WORTH_A_TRIAL
    while True:
        is_last = cap >= 2 * (n_clusters or most or _LAST_CAP // 2)
        spare = min(cap / 2, _FIRST_CAP)
        if is_last or not (trial_first and _runs_short(plan, plan.try_out(cap), cap, spare)):
            # A borderline case that has passed its trial is not worth a second run.
            raw, spare = plan.run(cap), spare / 2 if trial_first else spare
            if is_last or plan.was_interrupted or not _runs_short(plan, raw, cap, spare):
                why = f"it starts at {first}, and grows with the number of clusters"
                plan.record(f"max_components={cap}", why, "max_components")
                return raw
        cap, trial_first = 2 * cap, True


def _runs_short(plan: Plan, raw: Any, cap: int, spare: float) -> bool:
    """The prior already holds the count down before it reaches the cap, so leave a margin.

    On enough rows, a few skewed groups take any number of components, and gain little by them. So
    a joined fit is short only if it has fewer than `spare` beyond one for each group.
    """
    if (arviz_api.group(raw, "sample_stats")["n_clusters"] > 0.8 * cap).mean() <= 0.02:
        return False
    if not plan.join:
        return True
    n_draws = arviz_api.group(raw, "posterior").sizes["draw"]
    few = raw.isel(draw=slice(None, None, max(n_draws // 5, 1)))
    n_groups = np.median(join_components(read_run(few)).trees.n_groups)
    return bool(cap - n_groups < spare)


def _solid_components(raw: Any) -> Any:
    """In each draw, how many have more than a row or two. A known class counts as one."""
    is_solid = arviz_api.group(raw, "sample_stats")["sizes"].to_numpy() >= FEWEST_ROWS
    if (
        "classes" not in arviz_api.group(raw, "posterior")
        or not (run := read_run(raw)).with_classes
    ):
        return is_solid.sum(axis=-1)
    classes = find_holdings(run.with_classes, run.table).classes.reshape(is_solid.shape)
    return run.table.n_classes + (is_solid & (classes == NO_CLASS)).sum(axis=-1)


def _lacks_components(raw: Any, n_clusters: int) -> bool:
    return bool((_solid_components(raw) < n_clusters).mean() > 0.01)


def _run_with_exactly(plan: Plan, n_clusters: int, cap: int | None) -> Any:
    """A joined fit gets spare components if strays take some, or few rows leave some empty."""
    plan.decisions = [each for each in plan.decisions if each["override"] != "max_components"]
    why = "a sparse prior would leave some of the clusters asked for empty"
    plan.choose("concentration", _FILLING_CONCENTRATION, why)
    plan.sampling = plan.sampling | {"initial_clusters": None}  # There is no count to search for.
    can_spare = plan.join or plan.table.known
    most = (cap or _MOST_PER_CLUSTER * n_clusters) if can_spare else n_clusters
    can_be_solid = plan.table.total_weight >= _AMPLE_ROWS * n_clusters
    n_components = n_clusters
    while True:
        raw = plan.run(n_components)
        filled = arviz_api.group(raw, "sample_stats")["n_clusters"].to_numpy()
        # One chain that spends a component on strays is enough to spoil the groups.
        held = (
            np.quantile(_solid_components(raw), _FEW_DRAWS) if can_be_solid else np.median(filled)
        )
        lacking = n_clusters - int(held)
        if lacking <= 0 or n_components >= most or plan.was_interrupted:
            break
        # At least doubling the spare ones keeps the runs few.
        n_components = min(n_components + max(lacking, n_components - n_clusters), most)
    share = np.mean(filled >= n_clusters)
    if not share or (plan.join and share < FEWEST_WITH_ENOUGH):
        if plan.was_interrupted:
            raise KeyboardInterrupt
        raise ValueError(
            f"These {plan.table.total_weight:,} rows do not fill {n_clusters} clusters: a typical "
            f"draw has {int(np.median(filled))}. Lower `n_clusters`, or raise the concentration."
        )
    plan.record(f"max_components={n_components}", why, "n_clusters")
    raw["posterior"].attrs["fixed_count"] = n_clusters
    return raw


def _record_run(plan: Plan, raw: Any) -> None:
    constants = arviz_api.group(raw, "constant_data")
    if plan.declaring.get("blur") is True and constants["blur"].dims == ("feature",):
        names = plan.table.schema.continuous
        spreads = np.sqrt(measure(plan.table).variance)
        for name, blur, spread in zip(names, constants["blur"].values, spreads, strict=True):
            if blur > _NOTABLE_BLUR * spread:
                why = "it is flat, or nearly a curved function of others, or rows are repeated"
                plan.record(f"blurred by {blur:.3g}", why, "blur", name)
