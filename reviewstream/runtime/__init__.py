"""Runs the roles: as threads of one process, as one role alone, or as supervised children."""
