"""`pm.set_data` reads its values as the constructors do."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayesmix as bm
from tests.sampling.examples import blobs, run

FRAME = pd.DataFrame(blobs() * [1, 100], columns=["a", "b"])


def declared():
    return bm.sparse_mixture(FRAME)


def enclosing():
    with pm.Model() as model:
        bm.sparse_mixture(FRAME)
    return model


def copied():
    return pm.do(declared(), {"concentration": 0.01})


EVERY_MODEL = pytest.mark.parametrize("make", [declared, enclosing, copied])


@EVERY_MODEL
def test_columns_and_hyperparameters_are_matched_by_name(make):
    model = make()
    new = {"data": FRAME[["b", "a"]][:50], "mean_centre": pd.Series({"b": 2.0, "a": 1.0})}
    pm.set_data(new, model=model)
    np.testing.assert_array_equal(model["data"].get_value(), FRAME[:50])
    np.testing.assert_array_equal(model["mean_centre"].get_value(), [1, 2])
    with pytest.raises(ValueError, match="missing the column 'b'"):
        pm.set_data({"data": FRAME.rename(columns={"b": "c"})}, model=model)


@EVERY_MODEL
def test_masks_and_large_integers_are_kept(make):
    model = make()
    rows = np.ma.masked_equal(np.array([[2**31, 1], [-999, 2**40], [3, 4]]), -999)
    pm.set_data({"data": rows}, model=model)
    np.testing.assert_array_equal(model["data"].get_value(), [[2**31, 1], [np.nan, 2**40], [3, 4]])


def test_categories_are_matched_by_level_and_other_columns_ignored():
    frame = FRAME.assign(colour=np.repeat(["red", "green", "blue"], 25))
    model = bm.sparse_mixture(frame, categorical=["colour"])
    before = model["data"].get_value()
    model.set_data("data", frame[["colour", "b", "a"]][:50].assign(note="text"))
    np.testing.assert_array_equal(model["data"].get_value(), before[:50])


def test_labels_follow_the_new_frames_index():
    model = declared()
    for frame in (FRAME[::-1], FRAME):
        pm.set_data({"data": frame}, model=model)
        assert bm.identify(run(model, 5)).labels.index.equals(frame.index)


def test_row_weights_stay_whole():
    model = bm.sparse_mixture(FRAME, weights=np.arange(75) % 2 + 1)
    pm.set_data({"row_weights": np.full(75, 2**31)}, model=model)
    assert (model["row_weights"].get_value() == 2**31).all()
    with pytest.raises(ValueError, match="row_weights must hold whole numbers"):
        pm.set_data({"row_weights": np.full(75, 1.5)}, model=model)


def test_predictions_follow_the_models_resolution():
    model = bm.sparse_mixture(np.round(blobs()), max_clusters=4)
    pm.set_data({"data": blobs(), "resolution": [0, 0]}, model=model)
    idata = run(model, 3, chains=1)
    pm.compute_log_likelihood(idata, model=model, progressbar=False)
    densities = bm.identify(idata).log_density_draws(blobs())
    np.testing.assert_allclose(densities.T, idata["log_likelihood"]["y"][0], atol=1e-6)


@EVERY_MODEL
@pytest.mark.parametrize(("change", "name"), [(pm.do, "data"), (pm.observe, "y")])
def test_do_and_observe_read_rows_as_set_data_does(make, change, name):
    masked = np.ma.masked_greater(FRAME.to_numpy(), 300)
    assert masked.mask.any()
    for rows, expected in ((FRAME[["b", "a"]], FRAME), (masked, masked.filled(np.nan))):
        np.testing.assert_array_equal(
            run(change(make(), {name: rows}))["observed_data"]["y"], expected
        )


@EVERY_MODEL
@pytest.mark.parametrize("name", ["means", "mean_centre"])
def test_do_matches_a_roles_columns_by_name(make, name):
    value = pd.DataFrame({"b": np.full(15, 2.0), "a": 1.0})
    model = pm.do(make(), {name: value if name == "means" else value.iloc[0]})
    assert (model[name].eval() == [1, 2]).all()


def test_a_model_can_be_sampled_again_after_predicting_from_it():
    model = declared()
    before = run(model)
    pm.sample_posterior_predictive(before.isel(draw=[0, 1, 2]), model, progressbar=False)
    np.testing.assert_array_equal(run(model)["posterior"]["means"], before["posterior"]["means"])
