"""Which sentences of reviews a shop may show."""
