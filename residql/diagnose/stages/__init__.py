"""The searches that a diagnosis repeats, each allowing for what the others have found."""
