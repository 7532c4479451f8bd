"""What an admin does to stored data: rebuild, backup and restore, and sending rejects again."""
