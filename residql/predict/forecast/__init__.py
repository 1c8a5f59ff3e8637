"""`forecast`: predictions for the steps that follow the rows of a model."""
