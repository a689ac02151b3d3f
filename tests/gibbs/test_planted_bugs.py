"""The checks that the sampler passes, at the same sizes, fail when it is made slightly wrong."""

import pytest

from tests.gibbs import insides
from tests.gibbs.enumeration import compare, sample_partitions
from tests.gibbs.geweke import geweke
from tests.gibbs.planting import plant
from tests.gibbs.scores import LIMIT
from tests.gibbs.small_tables import N_ROWS, posterior_of, problem_of
from tests.gibbs.stories import STORIES
from tests.gibbs.twins import check_hard_pass, started_chain

GAUSSIAN, STEPS = "families.gaussian.gibbs", "gibbs.steps"
# Name: the model that exposes it, then the arguments of `plant`.
IN_CONDITIONALS = {
    "Wishart shape": (
        "standard", f"{GAUSSIAN}.wishart.draw", "0.5 * size,", "0.5 * max(size - 1.0, 0.0),",
    ),
    "GIG order": (
        "normal-gamma", f"{GAUSSIAN}.prior.draw_shrinkage", "- 0.5 * count", "- 0.5 * (count - 1)",
    ),
    "concentration's Jacobian": (
        "standard", f"{STEPS}.mixing._log_concentration_target",
        "prior[0] * math.log", "(prior[0] - 1.0) * math.log", ["draw_concentration"],
    ),
    "floor's Metropolis weight": (
        "floor", f"{GAUSSIAN}.wishart._draw_rate",
        "2.0 * power * gain", "power * gain", ["draw_rates"],
    ),
    "diagonal floor's Metropolis weight": (
        "diagonal", f"{GAUSSIAN}.gamma.draw_rates", "power * gain", "0.0",
    ),
    "telescoping factorial": (
        "dynamic K", f"{STEPS}.telescoping.draw_n_components",
        "k - n_filled + 1.0", "k - n_filled + 2.0",
    ),
    "renumbering components with given means": (
        "dynamic K, means held", f"{STEPS}.telescoping.draw_n_components",
        "prior.is_free != 0", "True",
    ),
    "missing cell's conditional": (
        "missing", f"{GAUSSIAN}.latent.draw_cells",
        "spread * dot(precision[j], d, r) if is_dense", "d[j] / spread if is_dense",
    ),
    "coarse cell's interval": (
        "coarse", f"{GAUSSIAN}.latent.draw_cells",
        "half_widths[j] / spread", "half_widths[j] / spread * 0.9",
    ),
    "centre's correlations": (
        "nested", f"{GAUSSIAN}.prior.draw_centres",
        "solve_transposed(posterior, pull, r)", "solve_lower(posterior, pull, r)",
    ),
    "subweights' counts": (
        "nested", f"{STEPS}.mixing.draw_subweights", "[0] + size", "[0] + 0.8 * size",
    ),
    "count rate's shape": (
        "counts", "families.counts.gibbs.draw_count_rate",
        "shape += prior.count_shape[j]", "shape += 1",
    ),
}  # fmt: skip
IN_MOVES = {
    "K - K+ in a split": (
        "one variable", f"{STEPS}.split_merge._finish_split",
        "- count_filled(weights)", "- count_filled(weights) + 1", ["attempt"],
    ),
    "g left out": (
        "full", f"{STEPS}.split_merge.attempt",
        "= divide(launch, one_row, other_row)", "= 0.0 * divide(launch, one_row, other_row)",
    ),
    "proposal's Wishart shape": (
        "full", f"{GAUSSIAN}.wishart_moves.evidence", "0.5 * (size - 1.0)", "0.5 * size",
    ),
    "categorical evidence": (
        "categorical", "families.categorical.gibbs.evidence", " - math.lgamma(concentration)", "",
    ),
}  # fmt: skip
IN_EXCHANGES = {
    "fixed weight's power": (
        "weights held", f"{STEPS}.exchange._log_fit",
        "size * weights.log_weights", "weights.log_weights", ["exchange"],
    ),
    "fixed precision's determinant": (
        "precisions held", f"{GAUSSIAN}.fixed.moved_fit",
        "size * density.log_peaks[shaped_as]", "0",
    ),
    "fixed centre's pull": (
        "nested weights and centres held", f"{GAUSSIAN}.fixed.moved_fit",
        "(mean[j] - centre[j]) ** 2", "0.0",
    ),
}  # fmt: skip
QUICK = {
    "fixed weight's power",
    "Wishart shape",
    "concentration's Jacobian",
    "categorical evidence",
}


def cases(bugs):
    return [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in bugs]


@pytest.mark.parametrize("name", cases(IN_CONDITIONALS))
def test_the_joint_distribution_test_catches(name, monkeypatch):
    story, target, *change = IN_CONDITIONALS[name]
    plant(monkeypatch, target, *change)
    scores = geweke(STORIES[story]).scores
    assert scores.worst > LIMIT, scores


@pytest.mark.parametrize("name", cases(IN_MOVES))
def test_enumeration_catches(name, monkeypatch):
    table, target, *change = IN_MOVES[name]
    plant(monkeypatch, target, *change)
    for steps in (insides.without_row_pass, insides.whole_sweep):
        scores = compare(sample_partitions(problem_of(table), steps), posterior_of(table), N_ROWS)
        assert scores.worst > LIMIT, scores


@pytest.mark.parametrize("name", cases(IN_EXCHANGES))
def test_exchanges_alone_expose(name, monkeypatch):
    story, *change = IN_EXCHANGES[name]
    plant(monkeypatch, *change)
    outcome = geweke(STORIES[story], steps=insides.without_row_pass, split_merge=False, n_sweeps=2)
    assert outcome.scores.worst > LIMIT, outcome.scores


@pytest.mark.slow
def test_jumps_alone_expose_a_wrong_marginal(monkeypatch):
    term = " - math.log(precision[0, j])"
    plant(
        monkeypatch,
        f"{GAUSSIAN}.latent._log_marginal",
        term,
        "",
        ["_jump", "draw_cells"],
    )
    scores = geweke(STORIES["missing, diagonal"], steps=insides.jumps_alone, n_sweeps=20).scores
    assert scores.worst > LIMIT, scores


@pytest.mark.slow
def test_too_small_a_bound_on_the_empty_mass_is_caught(monkeypatch):
    peak = "density.log_peaks[slot]"
    plant(monkeypatch, f"{STEPS}.allocation._order_slots", peak, f"{peak} - 2.0", ["arrange"])
    drawn = sample_partitions(problem_of("one variable"), split_merge=False)
    scores = compare(drawn, posterior_of("one variable"), N_ROWS)
    assert scores.worst > LIMIT, scores
    story = STORIES["one variable"]
    chain = started_chain(story, 0)
    with pytest.raises(AssertionError, match="labels differ"):
        for _ in range(1000):
            check_hard_pass(story, chain)
            chain.draw_parameters()
