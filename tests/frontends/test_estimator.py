import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayesmix as bm
from bayesmix.estimator import BayesianMixture
from tests.frontends.examples import mixed_table
from tests.posterior.synthetic import blobs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"draws": 40, "tune": 40, "chains": 2, "random_state": 0}


@parametrize_with_checks([BayesianMixture(**QUICK)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", ["sparse", "nested", "finite"])
def test_in_a_pipeline(model):
    data, labels = blobs(gap=12.0)
    data.iloc[0, 1] = np.nan
    pipeline = make_pipeline(StandardScaler(), BayesianMixture(model, **QUICK))
    assert adjusted_rand_score(pipeline.fit_predict(data), labels) == 1
    assert pipeline.score(data) > pipeline.score(data + 3)
    assert pipeline[-1].covariances_.shape == (3, 2, 2)


def test_the_nested_model_takes_its_own_option():
    estimator = BayesianMixture("nested", subcomponents=2, **QUICK).fit(blobs()[0])
    assert estimator.fit_.raw["posterior"].sizes["subcomponent"] == 2


def test_it_is_bm_fit():
    data = mixed_table()[0]
    estimator = BayesianMixture(categorical=[2], counts="visits", **QUICK).fit(data)
    options = {"draws": 40, "tune": 40, "chains": 2, "random_seed": 0, "progressbar": False}
    fit = bm.fit(data, categorical=["kind"], counts=["visits"], **options)
    np.testing.assert_array_equal(estimator.predict_proba(data), fit.membership)
    np.testing.assert_array_equal(estimator.means_, fit.means)
    assert list(estimator.feature_names_in_) == list(data)


def test_bad_options_are_named():
    with pytest.raises(ValueError, match="'sparse', 'nested', 'finite'"):
        BayesianMixture("dense").fit(blobs()[0])
    with pytest.raises(ValueError, match="does not take `subcomponents`"):
        BayesianMixture(subcomponents=3).fit(blobs()[0])


def test_importing_it_does_not_load_pymc():
    code = "import sys, bayesmix.estimator; sys.exit('pymc' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
