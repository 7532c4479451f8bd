"""An inverted index of the items by their attributes, which the learner writes and lists read."""
