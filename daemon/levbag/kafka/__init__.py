"""The only importer of the Kafka client. Its errors leave here as our own exceptions."""
