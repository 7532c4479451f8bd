"""The online learner: predicts each review, then learns from it."""
