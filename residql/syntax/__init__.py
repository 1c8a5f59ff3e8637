"""Text to a typed tree with spans, and back."""
