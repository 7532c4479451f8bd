"""What an admin decides about the lists, and how that acts on each one."""
