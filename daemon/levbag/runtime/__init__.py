"""A process's life: it recovers, stands by, and leads or scores, until it is stopped."""
