"""Operators' commands to the leader, and the model swaps that they lead to."""
