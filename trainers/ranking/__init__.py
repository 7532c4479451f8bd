"""Components that put candidates in order."""
