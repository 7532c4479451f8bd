from reviewcore.contract.answers import AspectOpinion, Profile
from reviewcore.contract.events import Review
from tests.support.shop import START


def profile(names, first=0):
    return Profile(
        1, None, None, [AspectOpinion(name, 9 if n == first else 1, 0.0) for n, name in enumerate(names)]
    )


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
