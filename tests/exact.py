"""Least squares in rational arithmetic."""

import math
from fractions import Fraction


def exact_fit(columns, y):
    """Coefficients and standard errors, by Gauss-Jordan elimination on the normal equations."""
    y, width = [Fraction(value) for value in y], len(columns)

    def dot(a, b):
        return sum(p * q for p, q in zip(a, b, strict=True))

    rows = [
        [*(dot(a, b) for b in (*columns, y)), *(Fraction(i == j) for j in range(width))] for i, a in enumerate(columns)
    ]
    for i in range(width):
        rows[i] = [value / rows[i][i] for value in rows[i]]
        rows = [
            row if j == i else [v - row[i] * p for v, p in zip(row, rows[i], strict=True)] for j, row in enumerate(rows)
        ]
    estimates = [row[width] for row in rows]
    variance = (dot(y, y) - dot(estimates, [dot(column, y) for column in columns])) / (len(y) - width)
    return list(map(float, estimates)), [math.sqrt(variance * rows[i][width + 1 + i]) for i in range(width)]


def powers(x, degree):
    return [[Fraction(value) ** k for value in x] for k in range(degree + 1)]
