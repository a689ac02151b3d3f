"""Whether the estimates that follow a clustering are unbiased, covered and quick.

python -m benchmarks.after studies [N_STUDIES]    bias and coverage; beside StepMix, if installed
python -m benchmarks.after typicality
python -m benchmarks.after speed

A study has 1,000 rows, whose clusters depend on a normal and a yes/no covariate, and overlap so
that the entropy is about 0.6: two Gaussians in two columns, or three classes of six yes/no items.
"""

import sys
import time
import warnings
from importlib.util import find_spec

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax
from scipy.stats import kstest, norm
from sklearn.linear_model import LogisticRegression

import bayesmix as bm
from benchmarks.workloads import workload

N_ROWS, Z = 1000, norm.ppf(0.97)
RUN = {"draws": 150, "tune": 100, "thin": 2, "chains": 2, "cores": 1, "progressbar": False}
# For each cluster: the intercept and the two slopes, its share of a new sample, its mean outcome.
DESIGNS = {
    "Gaussians": ([[0, 0, 0], [-1.4, 1, 0.8]], [0.1, 0.9], [0, 1]),
    "items": ([[0, 0, 0], [-0.9, 1, 0.8], [-0.4, -1, -0.8]], [0.1, 0.8, 0.1], [0, 1, -1]),
}
ITEMS = np.array([[0.8] * 6, [0.8] * 3 + [0.2] * 3, [0.2] * 6])


def rows_of(design, labels, rng):
    if design == "Gaussians":
        return pd.DataFrame(rng.normal(size=(len(labels), 2)) + 1.65 * labels[:, None])
    return pd.DataFrame(rng.random((len(labels), 6)) < ITEMS[labels]).astype(int)


def simulate(design, seed):
    """The table, the labels, the covariates, the outcomes and a new sample."""
    rng, (slopes, shares, means) = np.random.default_rng(seed), map(np.array, DESIGNS[design])
    covariates = pd.DataFrame({"x": rng.normal(size=N_ROWS), "b": rng.integers(2, size=N_ROWS)})
    chances = softmax(slopes[:, 0] + covariates.to_numpy() @ slopes[:, 1:].T, axis=1)
    labels = rng.multinomial(1, chances).argmax(axis=1)
    outcomes = {
        "normal": means[labels] + rng.normal(size=N_ROWS),
        "unequal spreads": means[labels] + rng.normal(size=N_ROWS) * np.where(labels == 1, 3, 1),
        "skewed": (2 + means[labels]) * rng.lognormal(-0.5, 1, N_ROWS),
        "yes/no": 1.0 * (rng.random(N_ROWS) < 0.4 + 0.3 * means[labels]),
    }
    new = rows_of(design, rng.choice(len(shares), 500, p=shares), rng)
    return rows_of(design, labels, rng), labels, covariates, pd.DataFrame(outcomes), new


def fitted(design, data, seed):
    items = list(data) if design == "items" else None
    return bm.fit(
        data, n_clusters=len(DESIGNS[design][0]), categorical=items, random_seed=seed, **RUN
    )


def truths(design, labels, found):
    """The true values, with the clusters in the order in which a method found them."""
    slopes, shares, means = map(np.array, DESIGNS[design])
    table = pd.crosstab(found, labels).reindex(range(len(means)), fill_value=0)
    order = linear_sum_assignment(-table.to_numpy())[1]
    effects, gaps = (
        (slopes[order[1:]] - slopes[order[0]])[:, 1:],
        means[order[1:]] - means[order[0]],
    )
    values = {"effects": effects.ravel(), "new shares": shares[order], "yes/no": 0.3 * gaps}
    return values | dict.fromkeys(["normal", "unequal spreads", "skewed"], gaps)


def two_step(fit, covariates, outcomes, new):
    tables = {"effects": fit.membership_effects(covariates).drop("intercept", level="covariate")}
    tables |= {name: fit.outcome_means(z, differences=True) for name, z in outcomes.items()}
    tables["new shares"] = fit.proportions(new)
    return {name: table[["mean", "lower", "upper"]].to_numpy().T for name, table in tables.items()}


def on_labels(fit, covariates, outcomes, new):
    def normal(means, variances):
        return [means, means - Z * np.sqrt(variances), means + Z * np.sqrt(variances)]

    labels, found = fit.labels.to_numpy(), {}
    pairs = [np.isin(labels, (0, k)) for k in range(1, fit.n_clusters)]
    logits = [logistic(covariates.to_numpy()[rows], labels[rows] > 0) for rows in pairs]
    found["effects"] = normal(*np.hstack(logits))
    for name, outcome in outcomes.items():
        means, errors = outcome.groupby(labels).agg(["mean", "sem"]).to_numpy().T
        found[name] = normal(means[1:] - means[0], errors[1:] ** 2 + errors[0] ** 2)
    shares = np.bincount(fit.predict(new), minlength=fit.n_clusters) / len(new)
    return found | {"new shares": normal(shares, shares * (1 - shares) / len(new))}


def logistic(x, y):
    model, design = LogisticRegression(C=1e9).fit(x, y), np.column_stack([np.ones(len(x)), x])
    information = design.T * model.predict_proba(x).prod(axis=1) @ design
    return model.coef_[0], np.diag(np.linalg.inv(information))[1:]


def stepmix(design, data, covariates, outcomes):
    """Its labels and two-step estimates. It has no intervals."""
    from stepmix.stepmix import StepMix

    k, values, found = len(DESIGNS[design][0]), data.to_numpy(float), {}
    model = StepMix(k, measurement="binary" if design == "items" else "gaussian_tied", abs_tol=1e-7)
    model.set_params(n_steps=2, random_state=0, progress_bar=0, n_init=2)
    if design == "Gaussians":  # From a random start they take thirty times as long.
        model.set_params(n_init=1, init_params="kmeans", abs_tol=1e-6)
    newton = {"method": "newton-raphson", "intercept": True}
    for name, outside in {"effects": covariates, **outcomes}.items():
        kind = {"effects": "covariate", "yes/no": "binary"}.get(name, "gaussian_diag")
        model.set_params(structural=kind, structural_params=newton if name == "effects" else {})
        outside = outside.to_numpy(float).reshape(len(values), -1)
        if not found:
            model.fit(values, outside)
        else:
            del model._sm
            model.set_params(n_init=1)
            model.em(values, outside, freeze_measurement=True)
        (estimates, *_) = model.get_parameters()["structural"].values()
        gaps = (estimates[1:] - estimates[0])[:, name == "effects" :].ravel()
        found[name] = [gaps, gaps * np.nan, gaps * np.nan]
    return model.predict(values), found


def studies(n_studies=200):
    records, entropies = [], {design: [] for design in DESIGNS}
    for design, seed in ((design, seed) for design in DESIGNS for seed in range(int(n_studies))):
        data, labels, covariates, outcomes, new = simulate(design, seed)
        fit = fitted(design, data, seed)
        entropies[design].append(fit.entropy)
        answers = {
            "two-step": (fit.labels, two_step(fit, covariates, outcomes, new)),
            "on labels": (fit.labels, on_labels(fit, covariates, outcomes, new)),
        }
        if find_spec("stepmix"):
            answers["StepMix"] = stepmix(design, data, covariates, outcomes)
        for method, (found, estimates) in answers.items():
            true = truths(design, labels, found)
            for name, numbers in estimates.items():
                records += [
                    (design, name, method, *x) for x in zip(true[name], *numbers, strict=True)
                ]
    keys = ["design", "estimate", "method"]
    table = pd.DataFrame(records, columns=[*keys, "true", "mean", "lower", "upper"])
    table = table[(table["estimate"] != "new shares") | (table["true"] > 0.5)]
    table["error"] = 100 * (table["mean"] / table["true"] - 1)
    table["covered"] = 100.0 * table["true"].between(table["lower"], table["upper"])
    table["covered"] = table["covered"].where(table["lower"].notna())
    print({design: round(float(np.mean(each)), 2) for design, each in entropies.items()})
    summary = table.groupby(keys, sort=False).agg(
        bias=("error", "mean"),
        se=("error", "sem"),
        sd=("error", "std"),
        coverage=("covered", "mean"),
    )
    print(summary.sort_index().round(1).to_string())


def typicality():
    """On 5,000 fresh rows: the distance from uniform, and the shares under 0.05 and 0.01."""
    rng = np.random.default_rng(0)
    items = rows_of("items", rng.integers(3, size=7000), rng)
    measured = pd.DataFrame(workload("M", n_rows=7000)[0])
    for name, data, declared in (("measurements", measured, None), ("items", items, list(items))):
        fit = bm.fit(data[:2000], categorical=declared, random_seed=0, **RUN)
        for missing in (0, 0.1, 0.5):
            fresh = data[2000:].mask(rng.random(data[2000:].shape) < missing)
            found = fit.typicality(fresh)
            small = [(found < level).mean() for level in (0.05, 0.01)]
            print(name, missing, np.round([kstest(found, "uniform").statistic, *small], 3))
    far = bm.fit(measured[:2000], random_seed=0, **RUN).typicality(measured[2000:] + 6)
    print(f"Shifted by 6 spreads: at most {far.max():.1g}")


def speed():
    """CPU seconds on one thread, each call on a fit that has computed nothing yet."""
    times = {}
    for n_rows in (200, 1000, 100_000):  # The first only loads the compiled code.
        rng, data = np.random.default_rng(0), pd.DataFrame(workload("M", n_rows=n_rows)[0])
        outside, site = pd.DataFrame(rng.normal(size=(n_rows, 5))), rng.integers(10, size=n_rows)
        gappy, start = data.mask(rng.random(data.shape) < 0.1), time.process_time()
        fit = bm.fit(data, random_seed=0, cores=1, progressbar=False)
        times[n_rows] = {"bm.fit": time.process_time() - start}
        for name, method, *arguments in [
            ("5 covariates", "membership_effects", outside),
            ("", "outcome_means", outside[0]),
            ("new rows", "proportions", data),
            ("10 levels", "proportions", None, site),
            ("100", "allocations", 100),
            ("", "typicality", data),
            ("10% missing", "typicality", gappy),
        ]:
            fresh, start = type(fit)(fit.table, fit._run, fit._identification), time.process_time()
            getattr(fresh, method)(*arguments)
            times[n_rows][f"{method}({name})"] = time.process_time() - start
    print(pd.DataFrame(times).drop(columns=200).round(3))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    {"studies": studies, "typicality": typicality, "speed": speed}[sys.argv[1]](*sys.argv[2:])
