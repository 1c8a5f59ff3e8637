"""What a model says of a change: effects, scenarios, and the value that gives a response."""
