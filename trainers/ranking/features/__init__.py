"""Components that describe each candidate to the ranker."""
