"""Components that change the order that the ranker gives."""
