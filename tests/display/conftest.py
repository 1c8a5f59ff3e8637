import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def large():
    """Past the size at which a model keeps only a sample. Row 12345 is far too high, and `rare` is in one row."""
    random, n = np.random.default_rng(4), 60_000
    x, g = random.normal(size=n), random.choice(["a", "b"], n).astype("U4")
    y = 20 + 2 * x + random.normal(size=n)
    y[12_344] += 30
    g[40_000] = "rare"
    return pl.DataFrame({"x": x, "y": y, "g": g, "time": random.permutation(n).astype(float)})
