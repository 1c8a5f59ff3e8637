import numpy as np
import pytest


@pytest.fixture
def costs():
    """Log cost is linear in x and plan, with normal errors of SD 0.5."""
    rng, n = np.random.default_rng(4), 240
    x, plan = rng.uniform(1, 10, n), rng.choice(["basic", "plus", "pro"], n)
    return {"x": x, "plan": plan, "cost": np.exp(3 + 0.2 * x + 0.4 * (plan == "pro") + 0.5 * rng.normal(size=n))}
