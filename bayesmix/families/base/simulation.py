"""Rows from one mixture, given by its roles, as PyMC's predictive sampling asks for them."""

from collections.abc import Mapping

import numpy as np
from scipy.special import softmax

from bayesmix.families.base.draws import by_member, draws_part
from bayesmix.families.base.spec import Layout
from bayesmix.support.arrays import Floats


def draw_rows(
    layout: Layout, roles: Mapping[str, Floats], n_rows: int, rng: np.random.Generator
) -> Floats:
    """Independent rows from the density of one mixture, which includes any rounding's variance."""
    logs = by_member(layout, "log_weights", roles["log_weights"]) + roles.get("log_subweights", 0)
    sizes = rng.multinomial(n_rows, softmax(logs.ravel())).reshape(logs.shape)
    columns, used = [], sizes > 0
    for family in layout.families:
        part = draws_part(family)
        own = {role: by_member(layout, role, roles[role])[used] for role in family.parameters}
        columns.append(part.simulate(part.with_rounding(own), sizes[used], rng))
    return rng.permutation(np.hstack(columns, dtype=float))


def draw_given(
    layout: Layout, roles: Mapping[str, Floats], rows: Floats, rng: np.random.Generator
) -> Floats:
    """`draw_rows` for a conditional family, at these rows."""
    members = rng.choice(layout.max_clusters, len(rows), p=softmax(roles["log_weights"]))
    own, *others = map(draws_part, layout.families)
    drawn = [own.simulate_given(roles, members, rows[:, own.family.columns.span], rng)]
    for part in others:  # Known labels.
        by_row = {role: roles[role][members] for role in part.family.parameters}
        drawn.append(part.simulate(by_row, np.ones_like(members), rng))
    return np.hstack(drawn)
