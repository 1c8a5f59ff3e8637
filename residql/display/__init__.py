"""Values to text, pictures and HTML."""
