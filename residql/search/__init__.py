"""The one search of the residuals that `check`, `smear` and `improve` share."""
