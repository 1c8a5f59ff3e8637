"""The classical tests, each as published, and exact on every fitted row."""
