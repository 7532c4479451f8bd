from reviewcore.contract.answers import AspectOpinion, Profile
from reviewcore.contract.events import DeleteReview, Review
from reviewcore.formats.facts import id_key
from tests.support.shop import START, Shop


def profile(names, first=0):
    return Profile(
        1, None, None, [AspectOpinion(name, 9 if n == first else 1, 0.0) for n, name in enumerate(names)]
    )


def test_quotes_are_real_and_leave_with_their_review(tmp_path, generated, text_with_aspects):
    shop, names = Shop(tmp_path, text_with_aspects), [aspect.name for aspect in text_with_aspects.aspects]
    shop.send(generated)
    reviews = [event for event in generated if isinstance(event, Review) and event.item == generated[-1].item]

    def quotes():
        explanations = (
            shop.ask.explain(reviews[0].item, None, names, profile(names, first), None)
            for first in range(len(names))
        )
        return {quote for found in explanations for aspect in found.aspects for quote in aspect.quotes}

    assert quotes()
    assert all(any(quote in review.words for review in reviews) for quote in quotes())
    shop.send([DeleteReview(review.user, review.item, review.time) for review in reviews])
    assert quotes() == set()
    home = b"i" + id_key(reviews[0].item).to_bytes(8, "little", signed=True)
    assert not any(field.startswith(b"q") for field in shop.store.read_key(home))


def test_the_users_own_aspects_come_first(shop):
    names = ["sound", "price", "build"]
    found = shop.ask.explain("a", "u", names, profile(names, 0), profile(names, 2))
    assert [(aspect.name, aspect.user_mentions) for aspect in found.aspects][:2] == [
        ("build", 9),
        ("sound", 1),
    ]


def test_only_liked_and_related_items_are_reasons(shop):
    shop.send([Review("other", item, 5.0, "", "", START) for item in ("liked", "hated", "target")])
    own = {"liked": 5.0, "hated": 1.0, "unrelated": 5.0}
    shop.send([Review("me", item, stars, "", "", START) for item, stars in own.items()])
    because = shop.ask.explain("target", "me", [], None, None).because
    assert [(reason.item, reason.link) for reason in because] == [("liked", "co-occurrence")]


def test_quotes_are_plain_text(tmp_path, text_with_aspects):
    shop, names = Shop(tmp_path, text_with_aspects), [aspect.name for aspect in text_with_aspects.aspects]
    shop.send(
        [Review("u", "a", 5.0, "", "The battery&#8217;s life is <b>great</b> and the charge lasts.", START)]
    )
    found = [shop.ask.explain("a", None, names, profile(names, first), None) for first in range(len(names))]
    quotes = {quote for each in found for aspect in each.aspects for quote in aspect.quotes}
    assert quotes == {"The battery’s life is great and the charge lasts."}
