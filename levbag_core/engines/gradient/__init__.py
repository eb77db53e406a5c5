"""Gradient trees: each fits what the trees before it leave of the loss."""
