"""The Gibbs sweep, its moves, the warm-up and the chain loop."""
