"""The champion and its challengers."""
