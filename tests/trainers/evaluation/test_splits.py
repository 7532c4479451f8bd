import pytest
from hypothesis import given
from hypothesis import strategies as st

from reviewcore.contract.events import DeleteReview, DeleteUser, Item, Review
from reviewcore.errors import BadInput
from reviewcore.settings import Settings
from trainers.evaluation.splits import Split, final_reviews, with_least

SETTINGS = Settings()


def test_a_pair_keeps_its_last_review_unless_deleted():
    edit, again = Review("a", "x", 2.0), Review("c", "x", 4.0)
    events = [
        Review("a", "x", 5.0),
        Review("b", "x", 1.0),
        Review("c", "x", 1.0),
        Review("d", "x", 1.0),
        edit,
    ]
    later = [Item("x"), DeleteReview("b", "x"), DeleteReview("c", "x"), again, DeleteUser("d")]
    assert final_reviews([events, later]) == [edit, again]


def test_the_filter_repeats_until_everyone_has_enough():
    core = [Review(user, item, 3.0) for user in "ab" for item in "xy"]
    assert with_least([*core, Review("c", "x", 3.0), Review("c", "z", 3.0)], 2, 2) == core


@given(st.integers(0, 1000), st.sampled_from([0.5, 0.8]))
def test_copies_stay_together_and_the_test_side_is_blank(seed, share):
    reviews = [
        Review(f"u{n}", item, 1.0 + n % 5, text="Same words", time=1.0) for n in range(50) for item in "xy"
    ]
    split, stars = Split.of(reviews, share, SETTINGS, seed, 1)
    assert not {review.user for review in split.train} & {review.user for review in split.test}
    assert len(split.train) == 100 * share
    assert all(review.rating is None and not review.words for review in split.test)
    assert stars.tolist() == [1 + int(review.user[1:]) % 5 for review in split.test]
    assert split.text.learned_from == len(split.train)


def test_reviews_without_stars_are_never_tested_and_too_few_are_refused():
    reviews = [Review(f"u{n}", "x", 4.0 if n % 2 else None, text="Fine") for n in range(100)]
    assert set(Split.of(reviews, 0.8, SETTINGS, 0, 1)[1]) == {4.0}
    with pytest.raises(BadInput, match="too few reviews with stars"):
        Split.of(reviews[:30], 0.8, SETTINGS, 0, 1)
