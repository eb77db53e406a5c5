"""Reading the input topics: which partitions, from which offsets, and in which order."""
