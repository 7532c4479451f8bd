"""Aspects and sentiment of review text. `model.TextModel` is the way in."""
