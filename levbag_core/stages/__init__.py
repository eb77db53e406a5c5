"""What every learner does before its trees see a run of rows, and after they have answered."""
