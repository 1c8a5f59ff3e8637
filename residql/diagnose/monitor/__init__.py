"""Judges predictions on rows that did not make them: a model's on another table, and an outside model's."""
