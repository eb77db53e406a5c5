"""Late labels: events wait on disk, with what was served for them, and are joined by id."""
