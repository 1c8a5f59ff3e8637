"""From a `ModelSpec` to a fitted `Model`."""
