"""The shape of a mixture, and from it the dimensions of every role."""

from dataclasses import dataclass

from bayesmix.families.gaussian.structures import Structure


@dataclass(frozen=True)
class Layout:
    """Everything about a mixture that no array holds. Each of its distributions carries it."""

    structure: Structure
    max_clusters: int
    n_continuous: int
    n_subcomponents: int | None = None
    n_levels: tuple[int, ...] = ()
    n_counts: int = 0
    dynamic: bool = False

    @property
    def nested(self) -> bool:
        return self.n_subcomponents is not None

    @property
    def n_columns(self) -> int:
        return self.n_continuous + len(self.n_levels) + self.n_counts

    @property
    def level_slices(self) -> list[slice]:
        """Where each categorical column's levels lie along the `level` dimension."""
        starts = [sum(self.n_levels[:column]) for column in range(len(self.n_levels))]
        return [slice(start, start + n) for start, n in zip(starts, self.n_levels, strict=True)]

    def dims(self, role: str) -> tuple[str, ...]:
        """The names of a role's axes."""
        variable = ("feature",)
        matrix = ("feature", "feature_bis")[: len(self.structure.matrix_shape(1))]
        group = ("component",) if self.nested else ()
        member = ("component", "subcomponent") if self.nested else ("component",)
        match role:
            case "log_weights" | "weights" | "component_log_prior":
                return ("component",)
            case "log_subweights" | "subweights":
                return member
            case "means":
                return member + variable
            case "mean_centre" | "shrinkage":
                return group + variable
            case "mean_variance" | "centre_mean" | "resolution":
                return variable
            case "centre_covariance":
                return matrix if self.nested else variable
            case "precisions":
                return matrix if self.structure.shared else member + matrix
            case "precision_rate":
                return group + matrix
            case "precision_hyperrate":
                return matrix
            case "precision_floor":
                return matrix[:1]
            case "probabilities":
                return ("component", "level")
            case "rates":
                return ("component", "count_feature")
            case "count_rate" | "count_hyperrate":
                return ("count_feature",)
            case "concentration_prior":
                return ("concentration_term",)
        return ()

    def shape(self, role: str) -> tuple[int, ...]:
        lengths = {
            "component": self.max_clusters,
            "subcomponent": self.n_subcomponents or 1,
            "feature": self.n_continuous,
            "feature_bis": self.n_continuous,
            "level": sum(self.n_levels),
            "count_feature": self.n_counts,
            "concentration_term": 4,
        }
        return tuple(lengths[dim] for dim in self.dims(role))

    def is_matrix(self, role: str) -> bool:
        """Whether the role's last two axes form a symmetric matrix."""
        return "feature_bis" in self.dims(role)
