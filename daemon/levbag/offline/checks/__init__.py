"""Checks of a file's rows for faults that make a result misleading without making it fail."""
