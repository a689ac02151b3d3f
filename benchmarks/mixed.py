"""The default fit on categorical and count columns.

python -m benchmarks.mixed real FOLDER [--seeds N]   labelled tables, beside StepMix's search by BIC
python -m benchmarks.mixed simulated [--seeds N] [--quick] [--only WORD..]   tables of known groups
python -m benchmarks.mixed cost                      the time, over that on as many plain columns
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm
from benchmarks.scoreboard import QUICK


def _answers(rng, chances):
    return pd.DataFrame((rng.random(chances.shape) < chances).astype(int)).add_prefix("q")


def _blocks(n_items, low, n_classes=3):
    """Each class says yes to its own block of items."""
    return low + (1 - 2 * low) * np.repeat(np.eye(n_classes), n_items // n_classes, axis=1)


def latent_classes(rng, n_rows, chances, idle=(), copies=0, trait=0.0):
    """`idle` holds the levels of further columns. A `trait` shifts all of a row's log odds."""
    chances = np.asarray(chances, float)
    shares = np.linspace(2, 1, len(chances))
    classes = rng.choice(len(chances), n_rows, p=shares / shares.sum())
    odds = (chances / (1 - chances))[classes] * rng.lognormal(0, trait, (n_rows, 1))
    frame = _answers(rng, odds / (1 + odds))
    for j in range(copies):
        frame[f"copy{j}"] = frame[f"q{3 * j}"] ^ (rng.random(n_rows) < 0.05)
    for j, n_levels in enumerate(idle):
        frame[f"idle{j}"] = rng.choice(n_levels, n_rows, p=rng.dirichlet(np.full(n_levels, 3)))
    return frame, classes, {"categorical": list(frame)}


def measurements(rng, gap, idle=(), agreement=()):
    """Three Gaussian groups, beside categories that name the group that often or never."""
    classes = rng.choice(3, 600, p=[0.5, 0.3, 0.2])
    frame = pd.DataFrame(gap / np.sqrt(2) * np.eye(3)[classes] + rng.normal(size=(600, 3)))
    codes = [rng.choice(n_levels, 600) for n_levels in idle]
    codes += [np.where(rng.random(600) < p, classes, rng.choice(3, 600)) for p in agreement]
    codes = pd.DataFrame(np.transpose(codes)).add_prefix("c")
    return frame.add_prefix("x").join(codes), classes, {"categorical": list(codes)}


def skewed(rng, gap, flags, n_rows=600):
    """One skewed group, or two, beside yes-or-no columns of the given kind."""
    classes = rng.choice(2, n_rows, p=[0.6, 0.4]) * (gap > 0)
    logs = rng.normal(gap / np.sqrt(3) * classes[:, None], 1, (n_rows, 3))
    frame, flag = pd.DataFrame(np.exp(0.6 * logs)).add_prefix("x"), rng.random(n_rows) < 0.45
    if flags == "telling":
        frame = frame.join(_answers(rng, np.array([[0.2] * 3, [0.7] * 3])[classes]))
    elif flags == "copies":
        frame = frame.assign(q0=flag, q1=flag ^ (rng.random(n_rows) < 0.05))
    else:  # The measurement is taken only after a no.
        frame = frame.assign(x0=frame["x0"].mask(flag), q0=flag, x1=logs[:, 1]).drop(columns="x2")
    return frame, classes, {"categorical": list(frame.filter(like="q"))}


def counts(rng, means, dispersion=0.0, size=0.0, zeros=0.0, n_rows=800):
    """`size` is the spread of a log factor common to a row, and `zeros` the share of cells lost."""
    classes = rng.choice(len(means), n_rows)
    rates = np.asarray(means, float)[classes] * rng.lognormal(0, size, (n_rows, 1))
    if dispersion:
        rates *= rng.gamma(1 / dispersion, dispersion, rates.shape)
    frame = pd.DataFrame(rng.poisson(rates) * (rng.random(rates.shape) >= zeros)).add_prefix("n")
    return frame, classes, {"counts": list(frame)}


_STEPS = [[0.8] * 6, [0.8] * 3 + [0.2] * 3, [0.2] * 6]
_CROSSED = np.array([[4, 4, 4, 30, 30, 30], [30, 30, 30, 4, 4, 4]])
SIMULATED = {
    "clear classes": (latent_classes, 800, _blocks(12, 0.12)),
    "weak classes": (latent_classes, 1500, _STEPS),
    "two weak classes": (latent_classes, 1000, [[0.25] * 5, [0.75] * 5]),
    "two classes, three items": (latent_classes, 1000, [[0.2, 0.25, 0.3], [0.8, 0.75, 0.7]]),
    "ordered classes": (latent_classes, 1000, [[0.08] * 16, [0.5] * 16, [0.92] * 16]),
    "six classes": (latent_classes, 1500, _blocks(18, 0.2, 6)),
    "classes, 30 idle columns": (latent_classes, 400, _blocks(9, 0.15), [2, 3, 5] * 10),
    "classes, 3 of 50 levels": (latent_classes, 400, _blocks(9, 0.15), [50] * 3),
    "classes, copied items": (latent_classes, 1000, _blocks(12, 0.2), (), 3),
    "classes and a trait": (latent_classes, 1500, _blocks(12, 0.1), (), 0, 1.0),
    "idle columns alone": (latent_classes, 500, [[0.3] * 4], [3, 5, 20]),
    "copied items alone": (latent_classes, 800, [[0.4] * 9], (), 3),
    "a trait, 8 items": (latent_classes, 500, [np.linspace(0.3, 0.7, 8)], (), 0, 1.3),
    "a trait, 12 items": (latent_classes, 1500, [np.linspace(0.2, 0.8, 12)], (), 0, 1.7),
    "a trait, 30 items": (latent_classes, 600, [np.linspace(0.2, 0.8, 30)], (), 0, 1.5),
    "measurements, 30 idle columns": (measurements, 4.5, [2, 4, 10] * 10),
    "measurements, one of 50 levels": (measurements, 4.5, [50]),
    "close measurements, one category": (measurements, 2.5, (), [0.85]),
    "closer ones, two categories": (measurements, 2.0, (), [0.7, 0.7]),
    "skewed classes, three categories": (skewed, 2.0, "telling"),
    "a skewed group, copied items": (skewed, 0, "copies"),
    "a skewed group, a filter question": (skewed, 0, "filter"),
    "Poisson": (counts, [[2, 8, 3], [8, 2, 3], [9, 9, 12]]),
    "Poisson, one column": (counts, [[2], [15], [50]]),
    "overdispersed": (counts, _CROSSED, 0.5),
    "overdispersed, low and high": (counts, [[4] * 4, [30] * 4], 0.33),
    "overdispersed, one group": (counts, [[10]], 0.5),
    "large counts": (counts, 1e5 * _CROSSED, 0.1),
    "mostly zeros": (counts, [[0.3] * 5], 3.0),
    "cells lost to zero": (counts, _CROSSED, 0.1, 0, 0.3),
    "cells lost to zero, one group": (counts, [[20] * 3], 0, 0, 0.3),
    "a marker each": (counts, 20 * np.eye(3), 0.1),
    "a size factor": (counts, _CROSSED, 0, 0.5),
    "a size factor, large counts": (counts, 100 * _CROSSED, 0, 0.5),
    "a size factor, one group": (counts, [[20] * 10], 0.05, 0.6),
    "a size factor, 30 columns": (counts, [[200] * 30], 0, 0.6, 0, 400),
}


def default_labels(frame, seed=1, cores=1, **options):
    return bm.fit(frame, random_seed=seed, cores=cores, progressbar=False, **options).labels


def timed(method, *arguments, **options):
    """Its result, and the seconds of CPU and of the wall clock."""
    cpu, wall = time.process_time(), time.perf_counter()
    return method(*arguments, **options), time.process_time() - cpu, time.perf_counter() - wall


def stepmix_search(frame, seed, n_init):
    """One to eight classes, from `n_init` starts each. StepMix's default is one."""
    from stepmix import StepMix
    from stepmix.utils import get_mixed_descriptor

    numeric = list(frame.select_dtypes("number"))
    codes = {name: pd.factorize(frame[name])[0] for name in frame if name not in numeric}
    kinds = {"categorical": list(codes)} | ({"continuous": numeric} if numeric else {})
    rows, descriptor = get_mixed_descriptor(frame.assign(**codes), **kinds)
    options = {"measurement": descriptor, "random_state": seed, "verbose": 0, "progress_bar": 0}
    models = [StepMix(n_components=k, n_init=n_init, **options).fit(rows) for k in range(1, 9)]
    return min(models, key=lambda model: model.bic(rows)).predict(rows)


def real(arguments):
    found = []
    methods = {
        "bayesmix": partial(default_labels, cores=None, categorical=True),
        "StepMix, 1 start": partial(stepmix_search, n_init=1),
        "StepMix, 10 starts": partial(stepmix_search, n_init=10),
    }
    for path in sorted(arguments.folder.glob("*.csv")):
        classes = (frame := pd.read_csv(path)).pop("label")
        default_labels(frame, categorical=True, chains=1, tune=5, draws=5)  # It may compile.
        for seed in range(1, arguments.seeds + 1):
            for name, method in methods.items():
                labels, *seconds = timed(method, frame, seed)
                index = adjusted_rand_score(classes, labels)
                found.append((name, path.stem, len(set(labels)), index, *seconds))
                print(*found[-1], flush=True)
    table = pd.DataFrame(found, columns=["method", "table", "clusters", "index", "CPU", "wall"])
    means = table.groupby(["method", "table"]).mean()
    print(means.round(2), means.groupby("method").mean().round(3), sep="\n")


def simulated(arguments):
    for name, (make, *given) in SIMULATED.items():
        if any(word in name for word in arguments.only):
            found = []
            for seed in range(11, 11 + arguments.seeds):
                frame, classes, options = make(np.random.default_rng(seed), *given)
                labels = default_labels(frame, seed, **options, **QUICK if arguments.quick else {})
                found.append(f"{labels.nunique():2} ({adjusted_rand_score(classes, labels):.2f})")
            print(f"{name:34}", len(set(classes)), "|", *found, flush=True)


def cost(arguments):
    """Three groups in 1,000 rows of 12 columns."""
    rng = np.random.default_rng(0)
    is_high = _blocks(12, 0)[rng.choice(3, 1000)]
    plain = pd.DataFrame(rng.normal(2.5 * is_high)).add_prefix("x")
    means = 4 + 26 * is_high
    tables = {
        "yes or no": ("categorical", plain > 1.25),
        "five levels": ("categorical", plain.round().clip(-1, 3)),
        "counts": ("counts", 0 * plain + rng.negative_binomial(3, 3 / (3 + means))),
        "large counts": ("counts", 0 * plain + rng.negative_binomial(3, 3 / (3 + 1e4 * means))),
    }
    default_labels(plain, **QUICK)
    base = timed(default_labels, plain)[1]
    print(f"plain: {base:.1f} s")
    for name, (kind, frame) in tables.items():
        default_labels(frame, **{kind: list(frame)}, chains=1, tune=5, draws=5)
        seconds = timed(default_labels, frame, **{kind: list(frame)})[1]
        print(f"{name}: {seconds / base:.2f} times that")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["real", "simulated", "cost"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", nargs="+", default=[""])
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    {"real": real, "simulated": simulated, "cost": cost}[given.task](given)
