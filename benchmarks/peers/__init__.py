"""Well-known methods, run on the same events as a replay. Each has its best setting in hindsight."""
