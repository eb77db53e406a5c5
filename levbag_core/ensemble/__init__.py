"""The one loop that runs every learner."""
