"""The fault suite: real replicas on a real broker, hurt in turn. See docs/explanation/faults.md."""
