import tarfile
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from features.insights import Insights
from features.insights.quotes import hiding, praise_and_complaint
from features.insights.table import HIDING
from reviewcore.archive import Archive
from reviewcore.contract.events import DeleteReview, DeleteUser, Directive
from reviewcore.contract.insights import QuoteChoice
from reviewcore.log.erasure import admin_message
from tests.support.insights import NAMES, ArchivedShop, said
from tests.support.shop import DAY, START

BEST, SECOND = "The tone is glorious.", "The tone is good."


def quoted(view):
    return praise_and_complaint(view, "amp", ["sound"])["sound"]


@pytest.fixture
def praised(shop):
    shop.tell(said("first", "amp", 5, ("sound", 90, BEST)), said("second", "amp", 5, ("sound", 70, SECOND)))
    assert quoted(shop.view()) == (BEST, None)
    return shop


@pytest.mark.parametrize(
    "withdrawal",
    [said("first", "amp", 4, day=1), DeleteReview("first", "amp", START + DAY), DeleteUser("first", START)],
)
def test_the_next_best_takes_a_withdrawn_quotes_place(praised, withdrawal):
    praised.tell(withdrawal)
    assert quoted(praised.view()) == quoted(praised.view_afresh()) == (SECOND, None)


def test_nothing_is_quoted_from_a_suspicious_burst(praised):
    praised.tell(*(said(f"fake{n}", "amp", 5, ("sound", 94, f"Best tone, take {n}!")) for n in range(300)))
    assert quoted(praised.view())[0].startswith("Best tone")
    praised.tell(said("fake0", "amp", 5, ("sound", 94, "An edit does not get it out."), day=1))
    assert quoted(praised.view(bursts={"amp": [(3, 302)]})) == (BEST, None)
    bought = said("buyer", "amp", 5, ("sound", 93, "A buyer is no suspect."))
    bought.review.verified = True
    praised.tell(bought)
    assert quoted(praised.view(bursts={"amp": [(3, 304)]})) == ("A buyer is no suspect.", None)


def test_an_unsafe_sentence_is_passed_over_even_if_only_its_surroundings_show_it(praised):
    cut = said("seller", "amp", 5, ("price", 60, "Cheap."), ("sound", 94, "For the best tone see example."))
    cut.review.text += "com today."
    praised.tell(cut, said("rude", "amp", 1, ("sound", -94, "It sounds like shit.")))
    assert quoted(praised.view()) == (BEST, None)


@pytest.mark.parametrize(
    ("rating", "sentiment", "revision", "is_shown"),
    [
        (2, -60, 2, True),
        (3, -60, 2, True),
        (3, -59, 2, False),
        (4, -94, 2, False),
        (5, -100, 1, False),  # the first release was sure of much that was wrong
        (5, -94, 3, False),
        (5, -95, 3, True),
        (1, 90, 2, False),
    ],
)
def test_a_quote_goes_against_the_stars_only_beyond_doubt(shop, rating, sentiment, revision, is_shown):
    shop.tell(said("u", "amp", rating, ("sound", sentiment, "Some tone."), revision=revision))
    assert any(quoted(shop.view())) == is_shown


def test_the_careful_reader_is_told_of_the_shown_quotes_first(praised):
    praised.tell(
        said("third", "amp", 5, ("sound", 60, "Fine tone.")),
        said("read", "capo", 5, ("sound", 60, "Fine tone."), revision=3),
        said("only", "mic", 5, ("sound", 60, "Fine tone.")),
    )
    praised.archive_outbox()
    assert praised.insights.quoted(NAMES, below_revision=3) == [1, 5, 2]


def hide(shop, **choice):
    body = msgspec.json.encode(hiding(shop.view(), QuoteChoice("amp", **choice))).decode()
    shop.learner.apply([admin_message(Directive(HIDING, body, "amp", choice.get("user"), START))])
    shop.learner.commit("", 0)


@pytest.mark.parametrize("choice", [{"quote": BEST}, {"user": "first"}])
def test_a_hidden_quote_stays_hidden_through_edits_restarts_and_a_restored_backup(praised, tmp_path, choice):
    hide(praised, **choice)
    praised.tell(said("first", "amp", 5, ("price", 60, "Cheap."), ("sound", 92, BEST), day=1))
    assert quoted(praised.view()) == quoted(praised.view_afresh()) == (SECOND, None)

    praised.archive.copy_to(tmp_path / "restored")
    restored = ArchivedShop(tmp_path / "restored")
    with closing(restored.store), closing(restored.insights):
        for batch in restored.archive.replay():
            restored.learner.restore(*batch)
        assert quoted(restored.view()) == (SECOND, None)
        hide(restored, hidden=False, **choice)
        assert quoted(restored.view()) == (BEST, None)


def test_the_first_releases_archive_gives_quotes_that_agree_with_their_stars(tmp_path):
    with tarfile.open(Path(__file__).parents[2] / "upgrade" / "format-1.tar.xz") as bundle:
        bundle.extractall(tmp_path, filter="data")
    archive, names = Archive(tmp_path / "backup"), [f"aspect {slot}" for slot in range(15)]
    reviews = archive.scan().filter(kind=1).select("item", "rating", "title", "text").collect()
    with closing(Insights(archive)) as insights:
        insights.catch_up()
        item = reviews["item"].mode().min()
        found = praise_and_complaint(insights.view(names), item, names).values()
    own = reviews.filter(item=item).rows()
    for side, agrees in enumerate((lambda stars: stars >= 3, lambda stars: stars <= 3)):
        quotes = [pair[side] for pair in found if pair[side]]
        texts = " ".join(f"{title} {text}" for _, stars, title, text in own if stars is None or agrees(stars))
        assert quotes and all(quote in texts for quote in quotes)
