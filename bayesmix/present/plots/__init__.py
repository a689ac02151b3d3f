"""Plots on matplotlib. Each takes axes, or makes its own, and returns them.

A cluster has the same colour in all of them: see `cluster_colors`.
"""

from bayesmix.present.plots.canvas import cluster_colors
from bayesmix.present.plots.choices import agreement, criteria, loo
from bayesmix.present.plots.dendrogram import tree
from bayesmix.present.plots.histograms import density
from bayesmix.present.plots.how_many import n_clusters, n_clusters_trace, sizes_trace
from bayesmix.present.plots.intervals import estimates
from bayesmix.present.plots.lines import coefficients, regressions
from bayesmix.present.plots.relabelling import point_process
from bayesmix.present.plots.scatter import clusters, pairs
from bayesmix.present.plots.summaries import co_clustering, profiles, relevance

__all__ = [
    "agreement",
    "cluster_colors",
    "clusters",
    "co_clustering",
    "coefficients",
    "criteria",
    "density",
    "estimates",
    "loo",
    "n_clusters",
    "n_clusters_trace",
    "pairs",
    "point_process",
    "profiles",
    "regressions",
    "relevance",
    "sizes_trace",
    "tree",
]
