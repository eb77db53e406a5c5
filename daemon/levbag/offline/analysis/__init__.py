"""Many evaluations: running them, ranking their learners, and drawing what they did."""
