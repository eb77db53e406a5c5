"""A source with event times: read whole, put in time order, and replayed with its labels."""
