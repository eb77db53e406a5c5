"""Fading counts, means and label rates for each key, in a bounded table."""
