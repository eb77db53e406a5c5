"""What flows through the pipeline: batches of events, and refusals."""
