"""Predictions, smearing, intervals and effects."""
