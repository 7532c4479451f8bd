"""Offline evaluation on random splits, as the papers do it."""
