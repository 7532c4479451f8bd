"""Real servers on loopback, one kind a module. `deploy/services.py` is their command line."""
