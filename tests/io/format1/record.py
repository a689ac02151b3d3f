"""Save small fits of every kind, and beside each what it says.

The archives here were made by running this file under bayesmix 0.1.0, once on each stack:
`python record.py pymc5.tar.xz`.
"""

import json
import sys
import tarfile
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import bayesmix as bm

RUN = {"draws": 12, "tune": 30, "chains": 2, "random_seed": 1, "progressbar": False, "cores": 1}


def fits():
    import dask
    import dask.dataframe as dd
    import pymc as pm

    rng = np.random.default_rng(0)
    group = np.repeat([0, 1], [24, 16])
    plain = pd.DataFrame(rng.normal(size=(40, 2)) + 7 * group[:, None], columns=["a", "variable"])
    mixed = plain.assign(
        a=plain["a"].round(),
        kind=np.array(list("uvw"))[group + rng.integers(2, size=40)],
        visits=rng.poisson(1 + 8 * group),
    ).mask(rng.random((40, 4)) < 0.1)
    discrete = {"categorical": ["kind"], "counts": ["visits"]}
    indexed = plain.assign(note="x").set_axis(pd.Index([f"ü{i}" for i in range(40)], name="who"))

    def sparse(data=plain, **options):
        return bm.sparse_mixture(data, max_clusters=4, **options)

    with pm.Model("named") as named:
        sparse()
    held = {"means": np.array([[0.0, 0], [7, 7]]), "weights": np.array([0.6, 0.4])}
    models = {
        "full": sparse(),
        "tied": sparse(covariance="tied"),
        "diagonal": sparse(covariance="diagonal", shrinkage=True),
        "spherical": sparse(covariance="spherical", concentration=0.01),
        "mixed": sparse(mixed, **discrete),
        "discrete": sparse(mixed[["kind", "visits"]], **discrete),
        "weighted": sparse(indexed, weights=1 + np.arange(40) % 3),
        "nested": bm.mixture_of_mixtures(plain, max_clusters=3, subcomponents=2),
        "finite": bm.mixture_of_finite_mixtures(plain, max_clusters=5),
        "static": bm.mixture_of_finite_mixtures(plain, max_clusters=5, dynamic=False),
        "do": pm.do(bm.sparse_mixture(plain, max_clusters=2), held),
        "do_precisions": pm.do(sparse(covariance="tied"), {"precisions": np.eye(2)}),
        "named": named,
    }
    for name, model in models.items():
        yield name, bm.identify(bm.sample(model, thin=1, **RUN))
    with sparse(mixed, **discrete):
        yield "pm_sample", bm.identify(pm.sample(compute_convergence_checks=False, **RUN))
    with dask.config.set({"bayesmix.sample-rows": 100, "scheduler": "synchronous"}):
        rows = pd.concat([plain + rng.normal(size=(40, 2)) for _ in range(3)], ignore_index=True)
        model = sparse(dd.from_pandas(rows, npartitions=2))
        yield "dask", bm.identify(bm.sample(model, thin=1, **RUN))


def statements(fit):
    """What a fit says, in JSON's types."""
    fit = fit.in_memory
    rows = fit.data.iloc[::5]
    tables = {
        "data": fit.data,
        "labels": fit.labels,
        "membership": fit.membership,
        "n_clusters_probs": fit.n_clusters_probs,
        "n_clusters_prior": fit.n_clusters_prior,
        "n_components_probs": fit.n_components_probs,
        "summary": fit.summary(),
        "relevance": fit.relevance,
        "log_density": fit.log_density(rows),
        "imputed": fit.impute(),
    }
    said = {
        name: json.loads(pd.DataFrame(table).to_json(orient="split", double_precision=13))
        for name, table in tables.items()
        if table is not None
    }
    scalars = ("covariance", "max_clusters", "n_clusters", "identified", "non_permutation_rate")
    said |= {name: getattr(fit, name) for name in scalars}
    columns = ("continuous", "categorical", "counts", "resolution", "set_aside", "notes")
    said |= {name: getattr(fit.schema, name) for name in columns}
    return json.loads(json.dumps(said))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, tarfile.open(sys.argv[1], "w:xz") as archive:
        for name, fit in fits():
            path = Path(folder, f"{name}.nc")
            fit.save(path)
            path.with_suffix(".json").write_text(json.dumps(statements(bm.load(path))))
            for file in (path, path.with_suffix(".json")):
                archive.add(file, file.name)
