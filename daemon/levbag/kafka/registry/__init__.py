"""Records in Schema Registry's formats, rewritten as JSON. Slow to import, so only on demand."""
