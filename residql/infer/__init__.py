"""Tests and tables that pass no verdict: classical tests, anova, variance inflation and deletion figures."""
