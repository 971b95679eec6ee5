"""Batches that cost what their entries cost, however large the model."""
