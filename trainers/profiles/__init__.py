"""Components that keep what is known of each user and item, for the others to read."""
