"""The search for a model's best maximum, and among models.

Starts run for a few steps on a sample: k-means on standardised, sphered or leading principal axes,
random rows, a wide background component, and the fits of the simpler structures. Split-and-merge EM
follows for as long as it helps. `select` then refits the models near its choice from their
neighbours in K. On more than 500 rows it starts each of the ten structures that have no word from
the next simpler and the next richer of the four that do, and skips their split-and-merge.

Maxima are ranked first by how few components they have of under 2.5 rows, far rows apart, and then
by log likelihood. The evidence would not do at a given K: it charges a component for each parameter
that its rows determine, so with few rows per parameter it is highest when one takes nearly all.
But small full covariances overfit the likelihood at the mode, so MAP fits of those are ranked by
its posterior mean over the covariances. The estimates and the criteria use the fit's own prior.
"""
