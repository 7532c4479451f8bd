"""The recommender and its backtest, inside the caller's process."""

from reviewstream.notebook.backtest import replay
from reviewstream.notebook.recommender import Recommender

__all__ = ["Recommender", "replay"]
