"""From an event's raw fields to what its time and its keys add to it."""
