"""Maximum-likelihood EM against mclust, each run to convergence from the true labels.

python -m benchmarks.em_agreement
"""

import numpy as np
import pandas as pd

import bayesmix as bm
from benchmarks.peers import run_r
from benchmarks.workloads import workload

_MODELS = {"full": "VVV", "tied": "EEE", "diagonal": "VVI", "spherical": "VII"}
_BOUND = 1e-6
_SCRIPT = """
suppressMessages(library(mclust))
control <- emControl(tol = 1e-13, itmax = 5000)
fit <- me(data = y, modelName = "{model}", z = unmap(labels), control = control)
p <- nMclustParams("{model}", fit$d, fit$G)
cat(fit$loglik, -bic("{model}", fit$loglik, fit$n, fit$d, fit$G), 2 * p - 2 * fit$loglik, "\\n")
"""


def tables() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    found = {name: workload(name)[:2] for name in ("S", "M", "W")}
    for name in ("iris", "crabs"):
        frame = getattr(bm.datasets, name)()
        found[name] = frame.select_dtypes("number").to_numpy(), pd.factorize(frame["label"])[0]
    return found


def main() -> None:
    rows = {}
    for name, (values, labels) in tables().items():
        for covariance, model in _MODELS.items():
            options = {"prior": None, "init": labels, "tol": 1e-12, "max_iter": 5000}
            fit = bm.fit_em(values, labels.max() + 1, covariance=covariance, **options)
            theirs = np.array(run_r(_SCRIPT.format(model=model), y=values, labels=labels))
            ours = np.array([fit.log_likelihood, fit.bic, fit.aic])
            rows[name, covariance] = np.abs(ours / theirs - 1)
    errors = pd.DataFrame(rows, ["log likelihood", "BIC", "AIC"]).T
    print(f"Relative differences from mclust\n{errors.to_string(float_format='{:.1e}'.format)}")
    if not (errors < _BOUND).all(axis=None):
        raise SystemExit(f"A difference exceeds {_BOUND}.")


if __name__ == "__main__":
    main()
