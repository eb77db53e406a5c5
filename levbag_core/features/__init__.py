"""Features that are computed from an event's fields, before any model sees it."""
