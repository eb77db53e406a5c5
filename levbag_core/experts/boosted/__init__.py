"""The expert `boosted`: histogram gradient-boosted trees, refitted on a sample of the past."""
