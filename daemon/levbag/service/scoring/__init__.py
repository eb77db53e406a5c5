"""`role: scorer`: predicts with the newest snapshot, and hands the learner what it needs."""
