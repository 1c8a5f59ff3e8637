"""Sessions, results, and one small handler for each statement."""
