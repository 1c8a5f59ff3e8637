"""What is wrong with a model, whether it matters, and how to fix it."""
