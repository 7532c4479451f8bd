"""Bounds what fake reviews, and any one item or account, can do to the answers."""
