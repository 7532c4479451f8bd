"""What is read from review text, and how Feast holds it."""
