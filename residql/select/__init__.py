"""Choosing among models: compare, validate, improve."""
