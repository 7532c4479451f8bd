"""Components that propose candidates for a list."""
