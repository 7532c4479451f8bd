"""The frame of the recommender: what a component is, which ones there are, and how they are run."""
