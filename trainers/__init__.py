"""What learns and scores: the online learner, the towers and their evaluation."""
