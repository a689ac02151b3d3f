"""PyMC's logp against the full conditionals that the sweep draws from.

Given allocations S, log p(theta, S, y) = logp(theta) + log P(S | theta, y). Between two values of
one role, it must change as the log of that role's conditional does.
"""

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln, log_softmax

from bayesmix.model.declare.constructors import (
    mixture_of_finite_mixtures,
    mixture_of_mixtures,
    sparse_mixture,
)
from tests.declare.examples import (
    EVERYTHING,
    MIXED,
    constants,
    frame,
    layout_of,
    level_slices,
    log_dirichlet_logpdf,
    model_terms,
    n_columns,
    random_point,
    scores,
    wishart_logpdf,
)

pytestmark = pytest.mark.filterwarnings("ignore::bayesmix.data.table.DataWarning")
EXACT = {"max_clusters": 4, "precision_floor": 0, "resolution": 0}
MODELS = {
    **{
        name: lambda name=name: sparse_mixture(frame(), covariance=name, **EXACT)
        for name in ("full", "tied", "diagonal", "spherical")
    },
    "shrinkage": lambda: sparse_mixture(frame(), shrinkage=True, concentration=0.3, **EXACT),
    "mixed": lambda: sparse_mixture(frame(EVERYTHING), **MIXED, **EXACT),
    "nested": lambda: mixture_of_mixtures(frame(), subcomponents=2, concentration=0.3, **EXACT),
    "dynamic": lambda: mixture_of_finite_mixtures(frame(), **EXACT),
}


class Conditionals:
    """The log conditional of each role at the values `v`. Arrays are (group, member, ...)."""

    def __init__(self, v, layout, allocations):
        self.v, self.layout, r = v, layout, n_columns(layout, "continuous")
        self.cells = (4, layout.n_subcomponents) if layout.nested else (1, 4)
        self.z = np.eye(np.prod(self.cells))[allocations].reshape(-1, *self.cells)
        self.n, self.y = self.z.sum(axis=0), v["data"][:, :r]
        self.mu = v["means"].reshape(*self.cells, r)
        self.b0 = v["mean_centre"].reshape(-1, r)
        self.B0 = (v.get("shrinkage", 1) * v["mean_variance"]).reshape(-1, r)

    def log_weights(self):
        x, v = self.v["log_weights"], self.v
        counts = self.n.sum(axis=1) if self.layout.nested else self.n[0]
        e0 = v["concentration"] / v.get("n_components", 1)
        return log_dirichlet_logpdf(x, e0 + counts[np.isfinite(x)])

    def log_subweights(self):
        alpha = self.v["subconcentration"] + self.n
        return sum(map(log_dirichlet_logpdf, self.v["log_subweights"], alpha))

    def means(self):
        structure, r, total = (
            self.layout.family("continuous").structure,
            n_columns(self.layout, "continuous"),
            0,
        )
        blocks = structure.to_blocks(self.v["precisions"], r)
        matrices = blocks if structure.dense else blocks * np.eye(r)
        Q = np.broadcast_to(matrices, (*self.cells, r, r))
        for g, m in np.ndindex(self.cells):
            B = np.linalg.inv(np.diag(1 / self.B0[g]) + self.n[g, m] * Q[g, m])
            b = B @ (self.b0[g] / self.B0[g] + Q[g, m] @ (self.z[:, g, m] @ self.y))
            total += stats.multivariate_normal.logpdf(self.mu[g, m], b, B)
        return total

    def precisions(self):
        v, layout, structure = self.v, self.layout, self.layout.family("continuous").structure
        d = self.y[:, None, None] - self.mu
        scatter, n = np.einsum("igm,igma,igmb->gmab", self.z, d, d), self.n
        if structure.shared:
            scatter, n = scatter.sum(axis=1, keepdims=True), n.sum(keepdims=True)
        elif structure.isotropic:
            scatter, n = np.einsum("gmaa->gm", scatter), n * n_columns(layout, "continuous")
        elif not structure.dense:
            scatter = np.einsum("gmaa->gma", scatter)
        Q, C0 = v["precisions"].reshape(scatter.shape), v["precision_rate"]
        C0 = C0 if layout.nested else C0[None]
        return sum(
            wishart_logpdf(Q[at], v["precision_shape"] + n[at] / 2, C0[at[0]] + S / 2, layout)
            for at in np.ndindex(n.shape)
            for S in [scatter[at]]
        )

    def precision_rate(self):
        v, layout = self.v, self.layout
        Q = (
            v["precisions"][None]
            if layout.family("continuous").structure.shared
            else v["precisions"]
        )
        axis = int(layout.nested)
        c = v["precision_hypershape"] + Q.shape[axis] * v["precision_shape"]
        return wishart_logpdf(
            v["precision_rate"], c, v["precision_hyperrate"] + Q.sum(axis=axis), layout
        )

    def shrinkage(self):
        v = self.v
        p, a = v["shrinkage_shape"] - self.cells[1] / 2, 2 * v["shrinkage_rate"]
        b = ((self.mu - self.b0[:, None]) ** 2).sum(axis=1) / v["mean_variance"]
        return stats.geninvgauss.logpdf(v["shrinkage"], p, np.sqrt(a * b), 0, np.sqrt(b / a)).sum()

    def mean_centre(self):
        M0, total = self.v["centre_covariance"], 0
        inverse = np.linalg.inv(M0 if M0.ndim == 2 else np.diag(M0))
        for b0, B0, mu in zip(self.b0, self.B0, self.mu, strict=True):
            V = np.linalg.inv(inverse + np.diag(len(mu) / B0))
            mean = V @ (inverse @ self.v["centre_mean"] + mu.sum(axis=0) / B0)
            total += stats.multivariate_normal.logpdf(b0, mean, V)
        return total

    def probabilities(self):
        total, codes = 0, self.v["data"][:, 3:5].astype(int).T
        for column, at in zip(codes, level_slices(self.layout), strict=True):
            counts = self.z[:, 0].T @ np.eye(column.max() + 1)[column]
            total += sum(map(stats.dirichlet.logpdf, self.v["probabilities"][:, at], 1 + counts))
        return total

    def rates(self):
        v, sums = self.v, self.z[:, 0].T @ self.v["data"][:, -1:]
        return stats.gamma.logpdf(v["rates"], 0.1 + sums, 0, 1 / (v["count_rate"] + self.n.T)).sum()

    def count_rate(self):
        v = self.v
        rate = v["count_hyperrate"] + v["rates"].sum(axis=0)
        return stats.gamma.logpdf(v["count_rate"], 0.5 + 4 * 0.1, 0, 1 / rate).sum()

    def concentration(self):
        """With the weights integrated out: log prior + h, plus the weights' own conditional."""
        v, n, K = self.v, self.n[self.n > 0], self.v.get("n_components", 4)
        if self.layout.dynamic:
            g, prior = v["concentration"] / K, stats.f.logpdf(v["concentration"], 6, 3)
        else:
            g, prior = v["concentration"], stats.gamma.logpdf(v["concentration"], 10, 0, 1 / 40)
        h = gammaln(K * g) - gammaln(n.sum() + K * g) + (gammaln(n + g) - gammaln(g)).sum()
        return prior + h + self.log_weights()

    def n_components(self):
        K = self.v["n_components"]
        return stats.betanbinom.logpmf(K - 1, 1, 4, 3) + self.concentration()


def disagreements(model, conditionals=Conditionals):
    layout, terms, rng = layout_of(model), model_terms(model), np.random.default_rng(0)
    allocations = np.arange(12) % (5 if layout.nested else 2)

    def gap(role, point):
        v = constants(model) | point
        chosen = log_softmax(scores(v, layout), axis=1)[np.arange(12), allocations]
        joint = sum(term.sum() for term in terms(point).values()) + chosen.sum()
        return joint - getattr(conditionals(v, layout, allocations), role)()

    point, wrong = random_point(model, rng), []
    for role in point:
        moved = point | {role: random_point(model, rng)[role]}
        if "n_components" in point and role in ("n_components", "log_weights"):
            n = 4 if role == "n_components" else point["n_components"]
            moved["n_components"], moved["log_weights"] = np.array(n), np.full(4, -np.inf)
            moved["log_weights"][:n] = np.log(rng.dirichlet(np.ones(n)))
        if not np.isclose(gap(role, point), gap(role, moved), rtol=0, atol=1e-6):
            wrong.append(role)
    return wrong


QUICK = ("full", "shrinkage")


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=() if n in QUICK else pytest.mark.slow) for n in MODELS]
)
def test_logp_differences_agree_with_every_conditional(name):
    assert disagreements(MODELS[name]()) == []


def test_a_planted_bug_in_the_counts_is_caught():
    class Miscounted(Conditionals):
        def __init__(self, *args):
            super().__init__(*args)
            self.n = self.n + 1

    assert {"log_weights", "means", "precisions"} <= set(
        disagreements(MODELS["full"](), Miscounted)
    )
