"""The whole sweep, and the split-merge move alone, leave every model's joint distribution alone."""

import numpy as np
import pytest

from tests.gibbs import insides
from tests.gibbs.generative import Story, intervals
from tests.gibbs.geweke import geweke
from tests.gibbs.scores import LIMIT
from tests.gibbs.stories import EVERY_STORY, MOSTLY_MISSING, STORIES, VARIANTS


def cases(names):
    slow = {*VARIANTS, *(name for name in STORIES if "held" in name and name != "means held")}
    return [pytest.param(n, marks=pytest.mark.slow if n in slow else ()) for n in names]


@pytest.mark.parametrize("name", cases(EVERY_STORY))
def test_the_sweep_keeps_the_joint_distribution(name):
    story = EVERY_STORY[name]
    outcome = geweke(story)
    assert outcome.scores.worst < LIMIT, outcome.scores
    # Doing nothing would also keep the distribution.
    for part, share in outcome.changed.items():
        assert share == 0 if part in story.held else share > 0.05, part
    lows, highs = intervals(story, outcome.recorded)
    before, after = (state.rows[..., : story.r] for state in (outcome.before, outcome.after))
    assert (after != before)[lows < highs].all()
    for j, how in enumerate(story.recordings):
        if how.period:
            turns = np.nan_to_num(np.rint((after - outcome.recorded[..., : story.r]) / how.period))
            after[..., j] -= how.period * turns[..., j]
    assert ((lows - 1e-9 <= after) & (after <= highs + 1e-9)).all()
    others = (rows[..., story.r :] for rows in (outcome.after.rows, outcome.recorded))
    assert not (np.abs(np.subtract(*others)) > 1e-9).any()


@pytest.mark.parametrize(
    "name",
    [
        *("three variables", "tied", "diagonal", "mixed", "dynamic K", "a cap that binds"),
        *cases(["pooled Student", "volumes fixed", "pooled, dynamic K", "Student, two strips"]),
        *cases(["pooled categories", "overdispersed counts"]),
    ],
)
def test_split_merge_alone_keeps_the_joint_distribution(name):
    outcome = geweke(EVERY_STORY[name], steps=insides.without_row_pass)
    assert outcome.scores.worst < LIMIT, outcome.scores
    assert outcome.changed["n_clusters"] > 0.1


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        *("missing", "missing, diagonal", "mixed", "coarse and missing"),
        *("nested, floor and missing", "Student, missing and coarse", "every interval"),
        *cases(["tied Student", "Student, one variable missing"]),
        *cases(["items", "Student, every interval"]),
    ],
)
def test_jumps_alone_keep_the_joint_distribution(name):
    outcome = geweke(EVERY_STORY[name], steps=insides.jumps_alone, n_sweeps=20)
    assert outcome.scores.worst < LIMIT, outcome.scores
    assert outcome.changed["partition"] > 0.1


@pytest.mark.parametrize(
    "name", cases(["every interval", "Student, every interval", *MOSTLY_MISSING])
)
def test_shifts_of_the_means_alone_keep_the_joint_distribution(name):
    outcome = geweke(EVERY_STORY[name], steps=insides.shifts_alone, n_sweeps=20)
    assert outcome.scores.worst < LIMIT, outcome.scores
    assert outcome.changed["means"] > 0.5


@pytest.mark.parametrize("name", ["normal-gamma", "pooled Student"])
def test_the_common_shift_alone_keeps_the_joint_distribution(name):
    outcome = geweke(STORIES[name], steps=insides.common_shift_alone, n_sweeps=1)
    assert outcome.scores.worst < LIMIT, outcome.scores
    assert outcome.changed["mean_centre"] == 1


def test_degrees_of_freedom_drawn_from_the_tallies_alone_are_exact():
    outcome = geweke(STORIES["Student"], steps=insides.degrees_from_tallies)
    assert outcome.scores.worst < LIMIT, outcome.scores
    assert outcome.changed["degrees_of_freedom"] > 0.9


def test_a_launch_fitted_to_a_sample_of_the_rows_is_exact():
    def steps(chain):
        chain.launch.sample_size = 5
        return insides.without_row_pass(chain)

    outcome = geweke(Story(n_rows=37), steps=steps)
    assert outcome.scores.worst < LIMIT, outcome.scores
    assert outcome.changed["n_clusters"] > 0.1


@pytest.mark.slow
@pytest.mark.parametrize("name", STORIES)
def test_longer_runs_without_split_merge_keep_it_too(name):
    outcome = geweke(STORIES[name], split_merge=False, n=12_000, n_sweeps=25, seed=1)
    assert outcome.scores.worst < LIMIT, outcome.scores


@pytest.mark.parametrize(
    "name", cases(n for n, story in EVERY_STORY.items() if story.tells_slots_apart)
)
def test_exchanges_alone_keep_the_joint_distribution(name):
    """One tied precision is the same for all components, so there is nothing to exchange."""
    story = EVERY_STORY[name]
    outcome = geweke(story, steps=insides.without_row_pass, split_merge=False, n_sweeps=2)
    assert outcome.scores.worst < LIMIT, outcome.scores
    moved = (outcome.after.labels != outcome.before.labels).any(axis=1).mean()
    assert moved == 0 if name == "tied precision held" else moved > 0.02
