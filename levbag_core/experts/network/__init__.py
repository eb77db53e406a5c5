"""The expert `network`: a small neural network over tokens, learned online."""
