"""The service: one journal, written in the same transaction as the predictions."""
