"""The checks that the sampler passes, at the same sizes, fail when it is made slightly wrong."""

import pytest

from tests.gibbs import insides
from tests.gibbs.enumeration import compare, sample_partitions
from tests.gibbs.geweke import geweke
from tests.gibbs.planting import plant
from tests.gibbs.scores import LIMIT
from tests.gibbs.small_tables import N_ROWS, posterior_of, problem_of
from tests.gibbs.stories import EVERY_STORY
from tests.gibbs.twins import check_hard_pass, started_chain

GAUSSIAN, STEPS = "families.gaussian.gibbs", "gibbs.steps"
POOLED, TAILS, LATENT = f"{GAUSSIAN}.pooled", f"{GAUSSIAN}.tails", f"{GAUSSIAN}.latent"
# Name: the model that exposes it, then the arguments of `plant`.
IN_CONDITIONALS = {
    "Wishart shape": (
        "standard", f"{GAUSSIAN}.wishart.draw", "0.5 * size,", "0.5 * max(size - 1.0, 0.0),",
    ),
    "GIG order": (
        "normal-gamma", f"{GAUSSIAN}.prior.draw_shrinkage", "- 0.5 * count", "- 0.5 * (count - 1)",
    ),
    "prior of the means' stretch": (
        "normal-gamma", f"{GAUSSIAN}.interweaving._move_column", "[j] - 1.0) *", "[j] - 0.5) *",
        ["interweave"],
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
        "missing", f"{LATENT}.missing.draw_cells",
        "spread * dot(precision[j], d, r) if is_dense", "d[j] / spread if is_dense",
    ),
    "coarse cell's interval": (
        "coarse", f"{LATENT}.intervals._draw_strip",
        "(high - low) * uniforms", "0.9 * (high - low) * uniforms", ["_redraw", "draw_intervals"],
    ),
    "centre's correlations": (
        "nested", f"{GAUSSIAN}.prior.draw_centres",
        "solve_transposed(posterior, pull, r)", "solve_lower(posterior, pull, r)",
    ),
    "subweights' counts": (
        "nested", f"{STEPS}.mixing.draw_subweights", "[0] + size", "[0] + 0.8 * size",
    ),
    "count rate's shape": (
        "counts", "families.counts.poisson.draw_count_rate",
        "shape += prior.count_shape[j]", "shape += 1",
    ),
    "common probabilities' Jacobian": (
        "pooled categories", "families.categorical.pooled._level_gain",
        "concentration[level] *", "concentration[level] * 0.5 *", ["draw_common"],
    ),
    "pooling's proposal from the prior": (
        "pooled categories", "families.base.pooling.draw_pooling",
        "pooling.shape[0])", "pooling.shape[0] + 0.5)",
    ),
    "negative binomial's coefficients": (
        "overdispersed counts", "families.counts.overdispersed.log_whole_marginal",
        "+ log_coefficients", "+ 0.95 * log_coefficients",
    ),
    "overdispersed rate's exposure": (
        "overdispersed counts", "families.counts.overdispersed.draw",
        "b + exposure", "b + exposure + 0.5",
    ),
    "pooled precision's shape": (
        "pooled", f"{POOLED}.draw_covariances", "c0 + 0.5 * prior", "c0 - 0.5 + 0.5 * prior",
    ),
    "empty component's volume": ("pooled", f"{POOLED}.draw", "a) / a,", "a + 0.5) / a,"),
    "volume given Q": (
        "pooled", f"{POOLED}._draw_volume", "a + r * c0)", "a + r * c0 - 1.0)",
        ["draw_covariances"],
    ),
    "volume given v Q": (
        "pooled", f"{POOLED}._draw_volume", "order = a -", "order = a + 0.5 -",
        ["draw_covariances"],
    ),
    "shape variation's normaliser": (
        "pooled", f"{POOLED}.log_marginal", "math.log(c0 * volume)", "math.log(c0)",
        ["_draw_shape_variation", "draw_covariances"],
    ),
    "pooled covariance's rate": (
        "pooled", f"{POOLED}.draw_pooled_covariance", "c0 * prior.volumes[slot]", "c0",
    ),
    "Jacobian of the shift of scale": (
        "pooled", f"{POOLED}._shift_scale", "stream, shape)", "stream, shape + 1.0)",
        ["draw_pooled_covariance"],
    ),
    "pooled precisions' shape": (
        "pooled", f"{POOLED}.draw_pooled_precisions", "[0] - g0", "[0] - g0 - 0.5",
    ),
    "shape of the matrix behind the pooled one": (
        "pooled", f"{POOLED}._draw_middle", "2.0 * g0", "2.0 * g0 - 0.5",
        ["draw_pooled_covariance", "draw_pooled_precisions"],
    ),
    "correlation variation's normaliser": (
        "pooled", f"{POOLED}._log_pooled_prior", "math.lgamma(g0 - 0.5 * j)", "math.lgamma(g0)",
        ["draw_other_variations"],
    ),
    "volume variation's normaliser": (
        "pooled", f"{POOLED}.log_volume_prior", "log(a * volume)", "log(0.9 * a * volume)",
        ["draw_other_variations"],
    ),
    "observed covariance as no evidence": (
        "pooled covariance held", f"{POOLED}.draw_other_variations",
        "prior.covariance_informs", "False",
    ),
    "u's shape": (
        "Student", f"{TAILS}.draw_scales", "(nu + r)", "(nu + 1)",
    ),
    "degrees with u integrated out": (
        "Student", f"{TAILS}._log_degrees_target", "(nu + r) *", "(nu + r - 0.2) *",
        ["_slice_degrees", "draw_degrees"],
    ),
    "u behind a missing cell": (
        "Student, missing and coarse", f"{LATENT}.missing.draw_cells",
        "if density.is_student:", "if False:",
    ),
}  # fmt: skip
IN_MOVES = {
    "K - K+ in a split": (
        "one variable", f"{STEPS}.split_merge._finish_split",
        "(weights, whole))", "(weights, whole) + 1)", ["attempt"],
    ),
    "g left out": (
        "full", f"{STEPS}.split_merge.attempt",
        "= divide(launch, one_row, other_row)", "= 0.0 * divide(launch, one_row, other_row)",
    ),
    "proposal's Wishart shape": (
        "full", f"{GAUSSIAN}.wishart_moves.evidence", "0.5 * (size - 1.0)", "0.5 * size",
    ),
    "categorical evidence": (
        "categorical", "families.categorical.dirichlet.add_evidence",
        "prior_total, total, -1.0", "1.0, prior_total + total - 1.0, -1.0", ["evidence"],
    ),
    "volume's proposal density": (
        "pooled", f"{POOLED}_moves._weigh_volume", " - math.log(spread)", "", ["evidence"],
    ),
    "rows in place of their mass": (
        "Student", f"{GAUSSIAN}.wishart_moves.mean_evidence",
        "-prior.tally[slot, 0] * r * HALF_LOG_2PI",
        "-r * 0.5 * math.log(prior.tally[slot, 0] / weight)", ["evidence"],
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
    "mass in a moved mean's distances": (
        "Student, means held", f"{GAUSSIAN}.fixed._sum_of_distances",
        "mass(density, prior.tally, slot)", "0.5 * prior.tally[slot, 0]", ["moved_fit"],
    ),
}  # fmt: skip
IN_JUMPS = {
    "diagonal marginal": (
        "missing, diagonal", "_log_marginal", " - math.log(precision[0, j])", "", ["_jump"],
    ),
    "Gaussian marginal of one Student variable": (
        "Student, one variable missing", "_log_marginal",
        "return result + marginal_gain", "marginal_gain", ["_jump"],
    ),
    "u given the observed cells": (
        "Student, missing and coarse", "_jump", "n_seen, dist", "n_seen + count, dist", [],
    ),
}  # fmt: skip
# At the usual number of replicates, these are expected to score about the limit.
FAINT = {
    name: {"n": 24_000}
    for name in (
        "degrees with u integrated out",
        "pooled precision's shape",
        "an angle's last turn",
        "an unseen mean's observed cells",
    )
}
IN_LATENT_MOVES = {
    "Student's slice": (
        "Student, every interval", insides.whole_sweep, "intervals._draw_strip",
        "if density.is_student:\n", "if False:\n", ["_redraw", "draw_intervals"],
    ),
    "an angle's last turn": (
        "every interval", insides.whole_sweep, "intervals._draw_turns",
        "first + 1.0", "first + 0.7", ["_draw_strip", "_redraw", "draw_intervals"],
    ),
    "a jump's Jacobian": (
        "items", insides.jumps_alone, "moves._carry_rows", " - log(stretch)", "", ["jump"],
    ),
    "a shifted mean's prior": (
        "every interval", insides.shifts_alone, "moves._propose_steps", "0.5 * step", "0.0",
        ["shift_means"],
    ),
    "an unseen mean's prior": (
        "mostly missing", insides.shifts_alone, "unseen_means._choose_slots",
        "-offset *", "-0.5 * offset *", ["draw_unseen_means"],
    ),
    "an unseen mean's observed cells": (
        "mostly missing", insides.shifts_alone, "unseen_means._add_observed",
        "+= weight * precision[j]", "+= 0.8 * weight * precision[j]", ["draw_unseen_means"],
    ),
    "u behind an unseen mean": (
        "mostly missing, Student", insides.shifts_alone, "unseen_means._add_observed",
        "_mass(move, row)", "1.0", ["draw_unseen_means"],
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
    scores = geweke(EVERY_STORY[story], **FAINT.get(name, {})).scores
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
    outcome = geweke(
        EVERY_STORY[story], steps=insides.without_row_pass, split_merge=False, n_sweeps=2
    )
    assert outcome.scores.worst > LIMIT, outcome.scores


@pytest.mark.parametrize("name", cases(IN_JUMPS))
def test_jumps_alone_expose(name, monkeypatch):
    story, target, right, wrong, callers = IN_JUMPS[name]
    plant(monkeypatch, f"{LATENT}.missing.{target}", right, wrong, [*callers, "draw_cells"])
    scores = geweke(EVERY_STORY[story], steps=insides.jumps_alone, n_sweeps=20).scores
    assert scores.worst > LIMIT, scores


@pytest.mark.parametrize("name", cases(IN_LATENT_MOVES))
def test_a_wrong_move_of_latent_cells_is_caught(name, monkeypatch):
    story, steps, target, *change = IN_LATENT_MOVES[name]
    plant(monkeypatch, f"{LATENT}.{target}", *change)
    n_sweeps = 6 if steps is insides.whole_sweep else 20
    scores = geweke(EVERY_STORY[story], steps, n_sweeps=n_sweeps, **FAINT.get(name, {})).scores
    assert scores.worst > LIMIT, scores


@pytest.mark.slow
@pytest.mark.parametrize(
    ("right", "wrong"),
    [("(prior.centre_mean[j] - centre[j])", "0.0"), ("+= normal(", "+= 0.8 * normal(")],
)
def test_a_wrong_common_shift_is_caught(right, wrong, monkeypatch):
    plant(monkeypatch, f"{GAUSSIAN}.interweaving.shift_all_columns", right, wrong)
    scores = geweke(EVERY_STORY["normal-gamma"], insides.common_shift_alone, n_sweeps=1).scores
    assert scores.worst > LIMIT, scores


@pytest.mark.slow
def test_wrong_degrees_from_the_tallies_are_caught(monkeypatch):
    term = "half * math.log(half)"
    callers = ["_slice_degrees", "draw_degrees"]
    plant(monkeypatch, f"{TAILS}._log_degrees_target", term, f"0.99 * {term}", callers)
    scores = geweke(EVERY_STORY["Student"], steps=insides.degrees_from_tallies).scores
    assert scores.worst > LIMIT, scores


@pytest.mark.slow
def test_blur_left_out_of_the_scores_is_caught(monkeypatch):
    plant(monkeypatch, "families.gaussian.rows.dense.prepare", "0.5 * distance", "0.0")
    scores = compare(sample_partitions(problem_of("blur")), posterior_of("blur"), N_ROWS)
    assert scores.worst > LIMIT, scores


@pytest.mark.slow
def test_too_small_a_bound_on_the_empty_mass_is_caught(monkeypatch):
    peak = "density.log_peaks[slot]"
    plant(monkeypatch, f"{STEPS}.allocation._order_slots", peak, f"{peak} - 2.0", ["arrange"])
    drawn = sample_partitions(problem_of("one variable"), split_merge=False)
    scores = compare(drawn, posterior_of("one variable"), N_ROWS)
    assert scores.worst > LIMIT, scores
    story = EVERY_STORY["one variable"]
    chain = started_chain(story, 0)
    with pytest.raises(AssertionError, match="labels differ"):
        for _ in range(1000):
            check_hard_pass(story, chain)
            chain.draw_parameters()
