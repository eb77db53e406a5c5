"""Reading records in Schema Registry's formats. Slow to import, so only on demand."""
