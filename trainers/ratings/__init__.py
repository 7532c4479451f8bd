"""Components that predict stars."""
