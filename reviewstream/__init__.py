"""The public face of reviewstream: its Python client and its command line."""
