"""Each of the draws that one sweep records is from the posterior."""

import numpy as np
import pytest

from bayesmix.gibbs import sweep_plan
from tests.gibbs.geweke import geweke
from tests.gibbs.scores import LIMIT
from tests.gibbs.stories import EVERY_STORY

pytestmark = pytest.mark.slow

PER_SWEEP, N_SWEEPS = 3, 6
FIRST, LAST = -PER_SWEEP, -1


def scores_of(draw):
    """The chain records as in a run, and is then put back to that draw of its last sweep."""

    def recording(chain):
        n_draws, roles = PER_SWEEP * N_SWEEPS, {name: chain.roles[name] for name in chain.free}
        traces = {name: np.empty((n_draws, *role.storage.shape)) for name, role in roles.items()}
        chain.record_into(traces)

        def run(n_sweeps):
            chain.record(range(PER_SWEEP * n_sweeps), 1, PER_SWEEP)
            chain.update({name: role.to_model(traces[name])[draw] for name, role in roles.items()})

        return run

    return geweke(EVERY_STORY["Student"], recording, n_sweeps=N_SWEEPS).scores


@pytest.mark.parametrize("draw", [FIRST, LAST])
def test_a_recorded_draw_keeps_the_joint_distribution(draw):
    scores = scores_of(draw)
    assert scores.worst < LIMIT, scores


def test_stale_weights_in_the_earlier_draws_are_caught(monkeypatch):
    right = sweep_plan.parameter_steps

    def wrong(chain, is_last=True):
        steps = right(chain, is_last)
        return steps if is_last else [s for s in steps if s.subject is not chain.allocation.weights]

    monkeypatch.setattr(sweep_plan, "parameter_steps", wrong)
    scores = scores_of(FIRST)
    assert scores.worst > LIMIT, scores
