"""What each kind of result says, as a document that any renderer can draw."""
