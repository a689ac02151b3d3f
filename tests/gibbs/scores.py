"""Discrepancies in Monte Carlo standard errors."""

# The suite holds some 40,000 scores, many of them correlated. A correct sampler passes this limit
# on all of them about 99 times in 100, whatever the seeds.
LIMIT = 5.0


class Scores(dict):
    @property
    def worst(self):
        return max(map(abs, self.values()))

    def __repr__(self):
        largest = sorted(self.items(), key=lambda item: -abs(item[1]))[:5]
        return "; ".join(f"{name}: {z:+.1f}" for name, z in largest)
