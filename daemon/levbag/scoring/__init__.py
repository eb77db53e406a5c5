"""What only scorers need: their model, and the hand-over of events to the learner."""
