"""From a caller's rows to the scale-free float32 examples that every member reads."""
