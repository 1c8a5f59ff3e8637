"""`improve`: searches revisions of a model for the simplest that fits about as well as any."""
