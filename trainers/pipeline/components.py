"""The recommender's components. Each hook runs in this order, so a component follows those that it reads."""

from trainers.filters.caps import Caps
from trainers.filters.categories import InCategories
from trainers.filters.excluded import NotExcluded
from trainers.filters.min_stars import MinStars
from trainers.filters.owned import OnlyOwned
from trainers.filters.stock import InStock
from trainers.filters.unseen import Unseen
from trainers.filters.variants import FoldFamilies, OneVariant
from trainers.filters.where import MeetsConditions
from trainers.influence.bursts import Bursts
from trainers.influence.limiter import Limiter
from trainers.pipeline.component import Component
from trainers.profiles.arrivals import Arrivals
from trainers.profiles.catalogue import Catalogue
from trainers.profiles.families import Families
from trainers.profiles.feast_counts import FeastCounts
from trainers.profiles.feast_sums import FeastSums
from trainers.profiles.history import History
from trainers.profiles.meanings import Meanings
from trainers.profiles.purchases import Purchased
from trainers.profiles.rating_stats import RatingStats
from trainers.profiles.recent_ratings import RecentRatings
from trainers.profiles.seeds import SeedItems
from trainers.profiles.signals import Signals
from trainers.profiles.visitors import Visitors
from trainers.ranking.features.behaviour import BehaviourFeatures
from trainers.ranking.features.brand import BrandFeatures
from trainers.ranking.features.context import ContextFeatures
from trainers.ranking.features.links import LinkFeatures
from trainers.ranking.features.popularity import PopularityFeatures
from trainers.ranking.features.words import WordFeatures
from trainers.ranking.trees import TreeRanker
from trainers.ratings.blend import Blend
from trainers.ratings.factorization import Factorization
from trainers.ratings.gate import Towers
from trainers.rerankers.disliked import DemoteDisliked
from trainers.retrievers.content import Content
from trainers.retrievers.cooccurrence import Cooccurrence
from trainers.retrievers.new_items import NewItems
from trainers.retrievers.own_items import OwnItems
from trainers.retrievers.shelves import Shelves
from trainers.retrievers.trending import Trending
from trainers.steering.holdout import TrendingOnly
from trainers.steering.nominees import Nominees
from trainers.steering.pins import Pins
from trainers.steering.rules import Rules

COMPONENTS: list[type[Component]] = [
    # What is known of users and items
    Limiter,
    Bursts,
    FeastSums,
    FeastCounts,
    RatingStats,
    RecentRatings,
    # Retrievers. They learn before the history and the catalogue do, so as to see what an event changes.
    Cooccurrence,
    OwnItems,
    Content,
    Trending,
    History,
    Signals,
    Purchased,
    Visitors,
    SeedItems,
    Catalogue,
    Shelves,  # the last resort of a list. It learns what the catalogue has just changed
    Families,
    Arrivals,
    Meanings,
    Nominees,
    # Filters. An admin's come first, so that they have a say in which item stands for a family.
    TrendingOnly,
    Rules,
    Pins,
    FoldFamilies,
    InStock,
    InCategories,
    MeetsConditions,
    NotExcluded,
    Unseen,
    OnlyOwned,
    MinStars,
    OneVariant,
    Caps,
    NewItems,  # screens last, and chooses among what the filters have left
    # Features, the ranker and re-rankers
    PopularityFeatures,
    LinkFeatures,
    WordFeatures,
    BrandFeatures,
    ContextFeatures,
    BehaviourFeatures,
    TreeRanker,
    DemoteDisliked,
    # Stars
    Factorization,
    Blend,
    Towers,
]
