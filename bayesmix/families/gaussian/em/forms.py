"""mclust's fourteen covariance structures (Celeux and Govaert 1995)."""

from dataclasses import dataclass

from bayesmix.families.gaussian.structures import Structure

SIMPLEST_FIRST = (
    *("EII", "VII", "EEI", "VEI", "EVI", "VVI"),
    *("EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV"),
)
WORDS = {"spherical": "VII", "diagonal": "VVI", "tied": "EEE", "full": "VVV"}


@dataclass(frozen=True)
class Form(Structure):
    """A covariance is volume x axes' diag(shape) axes, where the shape's product is 1.

    The name's letters say whether volume, shape and orientation are Equal in all components,
    Variable, or the Identity.
    """

    @property
    def stored_as(self) -> str:
        """The simplest of the four named structures that holds this one."""
        if self.dense:
            return "tied" if self.shared else "full"
        return "spherical" if self.isotropic else "diagonal"

    @property
    def is_conjugate(self) -> bool:
        """Whether the covariances are all one, or else unrelated."""
        return not {"E", "V"} <= set(self.name)

    def n_marked(self, letter: str, n_variables: int) -> int:
        """The free parameters of one covariance in the factors that have this letter."""
        sizes = 1, n_variables - 1, n_variables * (n_variables - 1) // 2
        return sum(size for size, own in zip(sizes, self.name, strict=True) if own == letter)


FORMS = {
    name: Form(name, dense=name[2] != "I", shared="V" not in name, isotropic=name[1] == "I")
    for name in SIMPLEST_FIRST
}
FORMS |= {word: FORMS[name] for word, name in WORDS.items()}
