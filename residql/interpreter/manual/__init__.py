"""The topics of `help`, from which the language reference is also made."""
