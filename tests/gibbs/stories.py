"""The models that the joint-distribution test covers."""

from dataclasses import replace

from bayesmix.data.recording import Recording
from tests.gibbs.generative import Story

F_PRIOR = {"concentration_prior": [3.0, 0.0, 4.5, 0.5]}  # F(6, 3)
MIXED = Story(n_levels=(3, 2), n_counts=2)
NESTED = Story(max_clusters=3, n_subcomponents=2)
ON_K = Story(prior_on_k=True, max_clusters=6)
POOLED = Story("pooled")
STUDENT = Story(tails="student")
BOTH = Story("pooled", tails="student")
ITEM, ANGLE = Recording(levels=(1, 2, 5), cuts=(-1.6, 0.3)), Recording(period=2.5)
INTERVALS = Story(r=3, recordings=(ITEM, Recording(lower=-3.0, upper=-1.5), ANGLE))

STORIES = {
    "standard": Story(),
    "one variable": Story(r=1),
    "three variables": Story(r=3),
    "normal-gamma": Story(shrinkage=True, fixed={"concentration": 0.4}),
    "sparse": Story(shrinkage=True, max_clusters=10, fixed={"concentration": 0.02}),
    "floor": Story(fixed={"precision_floor": [0.6, 0.2]}),
    "tied": Story("tied", r=3, shrinkage=True, fixed={"precision_floor": [0.3, 0.1, 0.2]}),
    "diagonal": Story("diagonal", shrinkage=True, fixed={"precision_floor": [0.6, 0.2]}),
    "spherical": Story("spherical", r=3, fixed={"precision_floor": 0.4}),
    "categorical": Story(r=0, n_levels=(3, 2, 4), missing=0.15),
    "counts": Story(r=0, n_counts=2, missing=0.15),
    "mixed": replace(MIXED, missing=0.2),
    "static K": replace(ON_K, r=1),
    "dynamic K": replace(ON_K, dynamic=True, shrinkage=True, fixed=F_PRIOR),
    "dynamic K, tied and mixed": replace(MIXED, covariance="tied", prior_on_k=True, dynamic=True),
    "K fixed below the cap": Story(dynamic=True, fixed={"n_components": 3}),
    "nested": NESTED,
    "nested, floor and missing": replace(
        NESTED, missing=0.2, fixed={"precision_floor": [0.6, 0.2]}
    ),
    "nested, diagonal": replace(NESTED, covariance="diagonal"),
    "missing": Story(r=3, missing=0.3),
    "missing, one variable": Story(r=1, missing=0.3),
    "missing, diagonal": Story("diagonal", r=3, missing=0.3),
    "coarse": Story(resolution=(1.5, 2.5)),
    "coarse and missing": Story("tied", r=3, resolution=(1.5, 0, 1.0), missing=0.2),
    "coarse, spherical": Story("spherical", resolution=(0, 2.0), missing=0.1),
    "every interval": INTERVALS,
    "means held": Story(shrinkage=True, held=("means",)),
    "precisions held": Story(held=("precisions",)),
    "weights held": Story(held=("log_weights",)),
    "tied precision held": Story("tied", held=("precisions",)),
    "diagonal precisions held": Story("diagonal", held=("precisions",), missing=0.2),
    "rates and probabilities held": replace(MIXED, held=("rates", "probabilities")),
    "nested means held": replace(NESTED, held=("means", "log_subweights")),
    "nested weights and centres held": replace(NESTED, held=("log_weights", "mean_centre")),
    "nested spreads held": replace(NESTED, held=("shrinkage", "precision_rate")),
    "nested, diagonal precisions held": replace(
        NESTED, covariance="diagonal", held=("precisions",)
    ),
    "dynamic K, means held": replace(ON_K, dynamic=True, held=("means",)),
    "static K, rates held": replace(ON_K, r=1, n_counts=1, held=("rates",)),
    "two strips": Story(n_rows=37),
    "a cap that binds": Story(r=1, max_clusters=2),
    "pooled": replace(POOLED, r=3),
    "Student": STUDENT,
    "pooled Student": replace(BOTH, shrinkage=True, n_levels=(3,), n_rows=12),
    "Student, missing and coarse": replace(BOTH, r=3, missing=0.3, resolution=(0, 1.5, 0)),
    "Student, means held": replace(BOTH, held=("means",)),
}

# Further combinations of the same steps, which only the slow tests run.
VARIANTS = {
    "Student, every interval": replace(
        INTERVALS, covariance="pooled", tails="student", shrinkage=True, n_levels=(3,)
    ),
    "items": Story(r=3, recordings=(ITEM,) * 3),
    "intervals, coarse and missing": replace(
        INTERVALS, covariance="diagonal", resolution=(0, 0.5, 1.25), missing=0.2
    ),
    "pooled categories": Story(r=0, n_levels=(3, 2, 4), missing=0.15, pools=True, n_rows=12),
    "overdispersed counts": Story(r=0, n_counts=2, missing=0.15, pools=True, n_rows=12),
    "overdispersed, rates fixed": Story(
        r=0, n_counts=1, pools=True, fixed={"rates": [[0.4], [2.0], [5.0], [40.0]]}
    ),
    "pooled, one variable": replace(POOLED, r=1),
    "variations fixed": replace(POOLED, fixed={"variations": [0.2, 0.5, 0.4]}),
    "volumes fixed": replace(POOLED, fixed={"volumes": [1.7] * 4}),
    "pooled covariance fixed": replace(
        POOLED, fixed={"pooled_covariance": [[1.3, -0.4], [-0.4, 0.9]]}
    ),
    "pooled precisions fixed": replace(POOLED, fixed={"pooled_precisions": [1.5, 0.6]}),
    "pooled covariance held": replace(POOLED, held=("pooled_covariance",)),
    "pooled, dynamic K": replace(POOLED, prior_on_k=True, dynamic=True, max_clusters=6),
    "tied Student": replace(STUDENT, covariance="tied", r=3, missing=0.2),
    "Student, degrees fixed": replace(STUDENT, fixed={"degrees_of_freedom": 3.5}),
    "Student, one variable missing": replace(STUDENT, r=1, n_levels=(3,), missing=0.3),
    "Student, two strips": replace(BOTH, n_rows=37),
    "Student, weights held": replace(BOTH, held=("log_weights",)),
    "Student, precisions held": replace(STUDENT, held=("precisions",)),
}
_GAPS = {"missing": 0.7, "n_rows": 20}
MOSTLY_MISSING = {
    "mostly missing": Story(shrinkage=True, **_GAPS),
    "mostly missing, diagonal": Story("diagonal", **_GAPS),
    "mostly missing, Student": replace(BOTH, r=3, fixed={"degrees_of_freedom": 2.5}, **_GAPS),
    "mostly missing, nested": replace(NESTED, **_GAPS),
}
VARIANTS |= MOSTLY_MISSING
EVERY_STORY = STORIES | VARIANTS
