"""Records' bytes to event batches, and predictions to records' bytes."""
