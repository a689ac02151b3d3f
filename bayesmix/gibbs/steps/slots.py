"""Draw, copy and clear slots through the families' priors."""

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.vectors import fill, set_scaled
from bayesmix.families.base.gibbs import Prior

# Past the model's own slots lie the two halves and the union that a split or a merge works on.
N_SPARE_SLOTS = 3


@entry
def draw_filled(prior: Prior) -> None:
    for slot in range(prior.n_slots):
        if prior.tally[slot, 0] > 0.0:
            prior.draw(prior, slot)


@entry
def draw_empty(prior: Prior) -> None:
    """Hyperparameters are drawn from the filled slots alone, so this must follow them."""
    for slot in range(prior.n_slots):
        if prior.tally[slot, 0] == 0.0:
            prior.draw(prior, slot)
            if prior.anchor:
                prior.anchor(prior, slot)


@entry
def derive(prior: Prior) -> None:
    if prior.derive:
        prior.derive(prior)


@kernel
def copy_slot(priors: tuple[Prior, ...], source: int, target: int) -> None:
    tally = priors[0].tally
    set_scaled(tally[target], 1.0, tally[source], tally.shape[1])
    for prior in priors:
        if prior.copy:
            prior.copy(prior, source, target)


@kernel
def restart_statistics(prior: Prior, slot: int) -> None:
    fill(prior.tally[slot, prior.density.offset :], 0.0, prior.density.n_statistics)
    if prior.anchor:
        prior.anchor(prior, slot)


@kernel
def restart_tally(priors: tuple[Prior, ...], slot: int) -> None:
    priors[0].tally[slot, 0] = 0.0
    for prior in priors:
        restart_statistics(prior, slot)
