"""What tests and benchmarks stand on: a real broker, its topics, and the service as a process."""
