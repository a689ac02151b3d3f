"""Every analysis in `models/` runs, and finds what it says that it does."""

import runpy
from pathlib import Path

import pytest

import bayesmix as bm

GALLERY = Path(__file__).parents[2] / "models"
N_CLUSTERS = {
    "crabs": {4},
    "four_shapes": {4},
    "galaxies": {5, 6},
    "own_hyperprior": {4},
    "penguins": {3},
    "relevant_variables": {4},
}


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(path.stem for path in GALLERY.glob("*.py")))
def test_analysis(name, monkeypatch):
    fits, identify = [], bm.identify
    monkeypatch.setattr(bm, "identify", lambda draws: fits.append(identify(draws)) or fits[-1])
    analysis = runpy.run_path(str(GALLERY / f"{name}.py"), run_name="__main__")
    (fit,) = fits
    assert fit.n_clusters in N_CLUSTERS[name]
    if "PUBLISHED" in analysis:
        assert (fit.n_components_probs - analysis["PUBLISHED"]).abs().max() < 0.02
