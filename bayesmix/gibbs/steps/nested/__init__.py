"""The exact moves that change the number of clusters in a mixture of mixtures."""
