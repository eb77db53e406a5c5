"""What flows through the pipeline: batches of events, their answers, and refusals."""
