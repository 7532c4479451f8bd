"""What every role shares: events, settings, the log, the state store, the archive and the registry."""
