"""What users send and what they get back, shared by the server and the client."""
