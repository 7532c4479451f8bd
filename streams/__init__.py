"""What moves events: file readers, the logs, the Faust agents, the outbox writer and replay."""
