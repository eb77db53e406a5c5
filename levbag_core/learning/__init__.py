"""A model with its encoder and its scores: what learns from tables of named values."""
