"""From a batch of events to predictions and learning. It has no Kafka, clock or threads."""
