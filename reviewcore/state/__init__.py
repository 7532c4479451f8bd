"""The learned state: its head, and tables of rows with their caches."""
