"""EM and the model selection criteria."""
