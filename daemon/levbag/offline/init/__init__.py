"""`levbag init`: from a history of events to a config with a reason for each setting."""
