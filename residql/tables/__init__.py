"""Tables as blocks of rows: reading, writing and bundled data."""
