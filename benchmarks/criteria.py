import numpy as np
from scipy.spatial.distance import pdist
from scipy.stats import wishart
def simulate(rng, m):
    r, k, separation = rng.choice([2, 3, 4, 6, 8]), rng.integers(1, 6), rng.choice([3.0, 4.0, 6.0])
    covariances = wishart(2 * r + 2, np.eye(r) / (2 * r + 2)).rvs(k, random_state=rng).reshape(k, r, r)
    covariances *= np.exp(rng.uniform(-0.7, 0.7, (k, 1, 1)))
    means = rng.normal(size=(k, r))
    if k > 1:
        means *= separation / min(
            np.sqrt((means[a] - means[b]) @ np.linalg.solve((covariances[a] + covariances[b]) / 2, means[a] - means[b]))
            for a in range(k) for b in range(a))
    labels = rng.choice(k, size=m * k * r, p=rng.dirichlet(np.full(k, 20.0)))
    noise = rng.normal(size=(len(labels), r, 1))
    values = means[labels] + (np.linalg.cholesky(covariances)[labels] @ noise)[..., 0]
    return values @ rng.normal(size=(r, r)) if rng.random() < 0.5 else values, k
