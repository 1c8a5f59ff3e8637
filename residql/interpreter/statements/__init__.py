"""One handler for each statement: a typed tree in, a `Result` out."""
