"""Pictures: each is described once, as data, and drawn in the terminal or by matplotlib."""
