"""Snapshots: where they are kept, what is in them, and when they come and go."""
