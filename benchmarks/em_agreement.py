"""Maximum-likelihood EM against mclust's, for all fourteen structures.

python -m benchmarks.em_agreement [CSV ...]

On iris, crabs and any further tables with a `label` column: from the classes, and then with each
searching in its own way.
"""

import sys
import warnings
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import bayesmix as bm
from bayesmix.families.gaussian.em.forms import SIMPLEST_FIRST
from benchmarks.peers import run_r

_COUNTS = range(1, 10)
_BOUND = 0.1
_SCRIPT = f"""
suppressMessages(library(mclust))
bic <- mclustBIC(y, verbose = FALSE)
for (k in 1:9) for (model in c{SIMPLEST_FIRST}) {{
    p <- nMclustParams(model, ncol(y), k)
    cat(p, (bic[k, model] + p * log(nrow(y))) / 2, "\\n")
}}
"""
_FROM_CLASSES = f"""
suppressMessages(library(mclust))
control <- emControl(tol = c(1e-13, 1e-13), itmax = c(5000, 5000))
for (model in c{SIMPLEST_FIRST})
    cat(me(data = y, modelName = model, z = unmap(labels), control = control)$loglik, "\\n")
"""


def from_classes(values: np.ndarray, labels: np.ndarray) -> pd.Series:
    """Our log likelihood less mclust's, each run to convergence from one start."""
    options = {"prior": None, "init": labels, "tol": 1e-12, "max_iter": 5000}
    fits = (
        bm.fit_em(values, labels.max() + 1, covariance=name, **options) for name in SIMPLEST_FIRST
    )
    ours = pd.Series([fit.log_likelihood for fit in fits], SIMPLEST_FIRST)
    return ours - run_r(_FROM_CLASSES, y=values, labels=labels)


def gains(values: np.ndarray) -> pd.DataFrame:
    """Our log likelihood less mclust's, for each model that it fits."""
    options = {"prior": None, "random_seed": 0, "progressbar": False}
    selected, rows = bm.select(values, _COUNTS, covariance="all", **options).fits, {}
    theirs = np.reshape(run_r(_SCRIPT, y=values), (-1, 2))
    for (k, name), (p, height) in zip(product(_COUNTS, SIMPLEST_FIRST), theirs, strict=True):
        fits = {"select": selected.get((k, name)), "fit_em": None}
        with suppress(ValueError):  # A collapse.
            fits["fit_em"] = bm.fit_em(values, k, covariance=name, **options)
        if any(fit.n_parameters != p for fit in fits.values() if fit):
            raise SystemExit(f"mclust counts {p} parameters in {k} components of {name}.")
        rows[k, name] = {
            way: (fit.log_likelihood if fit else -np.inf) - height for way, fit in fits.items()
        }
    return pd.DataFrame(rows).T.dropna()


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)
    frames = {"iris": bm.datasets.iris(), "crabs": bm.datasets.crabs()}
    frames |= {Path(path).stem: pd.read_csv(path) for path in sys.argv[1:]}
    least = []
    for name, frame in frames.items():
        labels, classes = pd.factorize(frame.pop("label"))
        k, values = len(classes), frame.select_dtypes("number").to_numpy()
        same_start = from_classes(values, labels).map("{:.1e}".format)
        print(f"{name}, from the classes: {same_start.to_dict()}")
        found = gains(values)
        least.append(found.loc[k].min(axis=None))
        print(f"{name}: with {k} components the least gain is {least[-1]:.3f}.")
        print(f"Of {len(found)} models, higher: {(found > _BOUND).sum().to_dict()}; lower:")
        print(found[(found < -_BOUND).any(axis=1)].round(1).to_string(), end="\n\n")
    if min(least) < -_BOUND:
        raise SystemExit(f"A log likelihood is more than {_BOUND} below mclust's.")


if __name__ == "__main__":
    main()
