"""What is behind `Classifier`: the caller's tables and labels, and the models that take them."""
