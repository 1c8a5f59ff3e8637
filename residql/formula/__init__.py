"""Expressions, terms, response transforms and the frozen recipe."""
