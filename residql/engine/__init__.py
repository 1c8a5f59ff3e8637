"""Arrays in, arrays out: the fold, least squares, covariances and influence."""
