"""Components that keep candidates out of a list."""
