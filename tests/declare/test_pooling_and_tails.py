"""Pooled covariances, Student tails and blur, as a user declares, samples and reads them."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import bayesmix as bm
from bayesmix.families.base.draws import draws_part
from tests.declare.examples import MODELS, constants, covariances, layout_of
from tests.declare.test_draws import agrees, draws_given_parents
from tests.sampling.examples import agree, posterior, run, run_pymc

pytestmark = pytest.mark.filterwarnings("ignore::bayesmix.data.table.DataWarning")
GROUPS = np.arange(150) % 3
SCALE = [[1, 0.5], [0.5, 2]]
ROWS = 30 * np.eye(3, 2)[GROUPS] + stats.multivariate_t.rvs([0, 0], SCALE, 4, 150, random_state=0)


def declare(rows=ROWS, **options):
    defaults = {"covariance": "pooled", "tails": "student", "blur": True, "max_clusters": 5}
    return bm.sparse_mixture(pd.DataFrame(rows, columns=["a", "b"]), **defaults | options)


def follows(draws, distribution):
    return stats.kstest(draws, distribution.cdf).pvalue > 1e-4


def test_prior_draws_have_their_distributions():
    model = MODELS["pooled Student"]()
    draws, v = draws_given_parents(model, "precisions")
    shape, volume, correlation = v["variations"]
    mean = np.linalg.inv(v["volumes"][:, None, None] * v["pooled_covariance"])
    assert agrees(draws, mean)
    nu = 4 + 1 / shape
    assert follows(draws[:, 2, 1, 1], stats.chi2(nu, scale=mean[2, 1, 1] / nu))

    draws, nu = draws_given_parents(model, "pooled_covariance")[0], 4 + 1 / correlation
    for j, precision in enumerate(v["pooled_precisions"]):
        assert follows(draws[:, j, j], stats.betaprime(nu / 2, nu / 2 - 1, scale=1 / precision))

    expected = {
        "volumes": stats.gamma(1 / volume, scale=volume),
        "variations": stats.gamma(v["variation_shape"][0], scale=1 / v["variation_rate"][0]),
        "pooled_precisions": stats.gamma(0.05, scale=1 / v["pooled_precision_rate"][0]),
        "degrees_of_freedom": stats.gamma(1.5, loc=2, scale=1 / 0.03),
    }
    for role, distribution in expected.items():
        draws, _ = draws_given_parents(model, role)
        assert follows(draws.reshape(len(draws), -1)[:, 0], distribution), role


def test_drawn_rows_are_multivariate_t():
    """Each column's own t would give the same margins, but not these distances."""
    model = declare(max_clusters=1)
    rows, v = draws_given_parents(model, "y")
    offsets, nu = rows - v["means"][0], v["degrees_of_freedom"]
    precision = np.linalg.inv(covariances(v, layout_of(model))[0])
    assert follows((offsets @ precision * offsets).sum(axis=1) / 2, stats.f(2, nu))


def test_the_densities_that_plots_draw_are_student():
    part, grid = draws_part(layout_of(declare()).families[0]), np.linspace(-9, 9, 7)
    parameters = {
        "means": np.array([[0.0, 1.0]] * 2),
        "precisions": np.linalg.inv([SCALE] * 2),
        "degrees_of_freedom": np.array([3.0, 8.0]),
    }
    expected = stats.t.pdf(grid, [[3], [8]], 1, np.sqrt(2))
    np.testing.assert_allclose(part.densities(parameters, 1, grid), expected, rtol=1e-9)
    np.testing.assert_allclose(part.variances(parameters)[:, 1], 2 * stats.t.var([3, 8]))


def test_results_are_those_of_student_components():
    known = {"means": [[1.0, -2.0]], "precisions": np.linalg.inv([SCALE])}
    model = declare(ROWS[::3] - [29, 2], max_clusters=1, degrees_of_freedom=5, **known)
    fit, exact = bm.identify(run(model, 20)), stats.multivariate_t([1, -2], SCALE, 5)
    np.testing.assert_allclose(np.asarray(fit.covariances)[0], np.multiply(SCALE, 5 / 3))
    new = pd.DataFrame([[0, 0], [9, -30], [np.nan, 4]], columns=["a", "b"])
    expected = [*exact.logpdf(new[:2]), stats.t.logpdf(4, 5, -2, np.sqrt(2))]
    np.testing.assert_allclose(fit.log_density(new), expected)
    assert fit.impute(new).iloc[2, 0] == pytest.approx(1 + 0.25 * 6)
    assert follows(fit.simulate(4000, random_seed=0)["b"], stats.t(5, -2, np.sqrt(2)))


@pytest.mark.slow
def test_pm_sample_draws_what_bm_sample_does():
    ours, theirs = (posterior(sample(declare(), 300)) for sample in (run, run_pymc))
    assert agree(*(np.log(each["degrees_of_freedom"]) for each in (ours, theirs)))
    assert agree(*(np.log(each["variations"][..., 1]) for each in (ours, theirs)))


@pytest.mark.slow
def test_a_users_prior_on_the_degrees_of_freedom_gives_the_sweeps_posterior():
    """NUTS then sees the PyMC logp, so this also ties that logp to the compiled sweep."""
    own = pm.Truncated.dist(pm.Exponential.dist(0.2), lower=2)
    models = declare(degrees_of_freedom=own), declare(degrees_shape=1, degrees_rate=0.2)
    draws = [posterior(run(model, 1000, tune=200))["degrees_of_freedom"] for model in models]
    assert agree(*map(np.log, draws))


@pytest.mark.slow
def test_degrees_of_freedom_that_leave_no_covariance_are_named():
    rows = stats.multivariate_t.rvs([0, 0], SCALE, 1, 150, random_state=0)
    idata = run(declare(rows, degrees_of_freedom=pm.Gamma.dist(3, 1)), 30)
    with pytest.raises(ValueError, match=r"degrees_of_freedom is 2 or less in some draws"):
        bm.identify(idata).summary()


@pytest.mark.parametrize(
    ("role", "value"),
    [
        ("degrees_of_freedom", np.array(4.0)),
        ("variations", np.full(3, 0.1)),
        ("volumes", np.ones(5)),
        ("pooled_covariance", np.eye(2)),
        ("pooled_precisions", np.ones(2)),
        ("precisions", np.tile(np.eye(2), (5, 1, 1))),
    ],
)
def test_pm_do_fixes_a_role_as_its_keyword_does(role, value):
    done, declared = run(pm.do(declare(), {role: value}), 10), run(declare(**{role: value}), 10)
    np.testing.assert_array_equal(posterior(done)["means"], posterior(declared)["means"])
    if role in ("volumes", "precisions"):
        with pytest.raises(ValueError, match=f"cannot learn from observed {role}"):
            run(pm.observe(declare(), {role: value}))


def test_numpy_booleans_switch_the_blur():
    default = constants(declare())["blur"]
    assert (constants(declare(blur=np.True_))["blur"] == default).all()
    assert "blur" not in constants(declare(blur=np.False_))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tails": "t"}, "tails must be 'gaussian' or 'student'"),
        ({"tails": True}, "tails must be 'gaussian' or 'student'"),
        ({"covariance": "diagonal"}, "blur needs pooled, full or tied"),
        ({"covariance": "spherical", "blur": False}, "tails needs pooled, full or tied"),
        ({"blur": -1}, "blur must be zero or positive"),
        ({"blur": np.nan}, "blur must be finite"),
        ({"blur": "yes"}, "blur must be a number"),
        ({"blur": [1, 2, 3]}, r"blur must have shape \(2,\)"),
        ({"degrees_of_freedom": 2}, "degrees_of_freedom must exceed 2"),
        ({"degrees_of_freedom": 1e18}, "degrees_of_freedom must be at most .* tails='gaussian'"),
        ({"degrees_rate": 1e-18}, "degrees_rate must be at least"),
        ({"degrees_shape": 0}, "degrees_shape must be positive"),
        ({"tails": "gaussian", "degrees_of_freedom": 4}, "needs tails='student'"),
        ({"covariance": "full", "variations": 0.1}, "needs covariance='pooled'"),
        ({"precision_shape": 5}, "does not apply to pooled covariances"),
        ({"variations": 0}, "variations must be positive"),
        ({"variations": [1, 2]}, r"variations must have shape \(3,\)"),
        ({"volumes": np.arange(1, 6)}, "volumes must be equal in all components"),
        ({"pooled_covariance": [[1, 2], [2, 1]]}, "positive definite"),
        ({"pooled_covariance": 1, "pooled_precisions": 1}, "would have no effect"),
    ],
    ids=str,
)
def test_bad_values_are_named_at_declaration(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        declare(**options)
