"""Regressions whose truth is known, and short ways to read their diagnosis."""

import numpy as np

import residql

ROWS = 300


class Sim:
    """Two predictors, a category, thirty groups of neighbours and standard normal errors."""

    def __init__(self, seed=0, n=ROWS):
        self.rng, self.n = np.random.default_rng(seed), n
        self.x, self.z, self.e = self.rng.uniform(1, 10, n), self.rng.normal(size=n), self.rng.normal(size=n)
        self.g = self.rng.choice(["a", "b", "c"], n)
        self.row = np.arange(1, n + 1)
        codes = np.arange(n) * 30 // n
        self.id, self.u = np.char.add("s", codes.astype(str)), self.rng.normal(size=30)[codes]

    def drifting(self, rho):
        errors = self.e.copy()
        for at in range(1, self.n):
            errors[at] += rho * errors[at - 1]
        return errors

    def table(self, y, **columns):
        return {"y": y, "x": self.x, "z": self.z, "g": self.g, **columns}


class Checked:
    """A fit and its diagnosis. Indexing gives a concern's finding."""

    def __init__(self, fit, table=None, check="check residuals"):
        self.session, self._check = residql.Session(tables={} if table is None else {"d": table}), check
        self.result = self.session.run(f"fit {fit}{'' if table is None else ' on d'} as first; {check}")[-1]
        found = self.result.to_dict()
        self.problems, self.notes, self.findings = found["problems"], found["notes"], found["findings"]

    def __getitem__(self, concern):
        (finding,) = (finding for finding in self.findings if finding["concern"] == concern)
        return finding

    @property
    def text(self):
        return " ".join(self.result.text().split())

    def problems_after(self, concern):
        """What is left once this concern's fix has run."""
        return self.session.run(f"use first; {self[concern]['fix']}; {self._check}")[-1].to_dict()["problems"]
