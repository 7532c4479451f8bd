"""What the roles report about themselves: progress, errors of prediction, trainings and log lines."""
