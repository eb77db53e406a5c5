"""One reader per file format. They know nothing of labels, ids or events."""
