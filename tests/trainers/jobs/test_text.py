import pytest

from features.text.model import TextModel
from reviewcore.archive import Archive
from reviewcore.contract.aspects import Add, Hide, Rename, Reset, Rollback
from reviewcore.contract.events import DeleteReview, DeleteUser, Review
from reviewcore.errors import BadInput
from reviewcore.registry import Registry
from reviewcore.settings.text import TextSettings
from trainers.jobs.backlog import Backlog
from trainers.jobs.corpus import changes, standing
from trainers.jobs.text import MOST_FOR_SENTIMENT, Progress, TextTrainer


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path, durable=False)


def send(shop, archive, events):
    shop.learner.learn(events, shop.facts(events))
    archive.append([shop.learner.hand_over()])
    return shop.head.checkpoint.sequence


def test_only_standing_reviews_are_trained_on(shop, archive):
    reviews = [Review(user, item, 4.0, "Title", "old", 1.0) for user, item in ("ua", "ub", "va", "wa")]
    later = [Review("u", "a", 2.0, "", "new", 2.0), DeleteReview("u", "b", 2.0), DeleteUser("v", 2.0)]
    send(shop, archive, reviews + later)
    rows = standing(changes(archive, 0, 100)).select("user", "item", "words").rows()
    assert rows == [("w", "a", reviews[3].words), ("u", "a", "new")]
    assert changes(archive, 0, 2)["sequence"].to_list() == [6, 7]


def test_early_reviews_get_their_aspects_once(shop, archive, generated, tmp_path):
    trainer = TextTrainer(archive, shop.text, Progress())
    sequence = send(shop, archive, generated[:800])
    assert trainer.refresh(sequence)
    shop.learner.apply(trainer.reanalysis(sequence))
    outgoing = shop.learner.hand_over()
    archive.append([outgoing])
    documents = [event.words for event in generated[:800] if isinstance(event, Review)]
    mentions = trainer.model.analyse(documents)["mentions"].sum()
    for side in (outgoing.users, outgoing.items):
        latest = dict(zip(side.ids, side.records()["mentions"].sum(axis=1), strict=True))
        assert sum(latest.values()) == mentions > 0

    trainer.publish(Registry(tmp_path))
    restarted = TextTrainer.resume(archive, Registry(tmp_path), TextSettings())
    assert restarted.progress == trainer.progress
    assert restarted.reanalysis(shop.head.checkpoint.sequence) == []


def test_new_seeds_are_taken_up_at_once(shop, archive, generated, tmp_path):
    trainer = TextTrainer(archive, shop.text, Progress())
    sequence = send(shop, archive, generated[:800])
    trainer.refresh(sequence)
    trainer.publish(Registry(tmp_path))
    seeded = TextTrainer.resume(archive, Registry(tmp_path), TextSettings(seeds={"cost": ["price", "money"]}))
    assert seeded.due_at <= sequence < trainer.due_at
    seeded.refresh(sequence)
    assert "cost" in [aspect.name for aspect in seeded.model.aspects]
    assert seeded.due_at > sequence


def test_a_thorough_refresh_forgets_an_erased_user(shop, archive):
    trainer = TextTrainer(archive, TextModel.initial(TextSettings()), Progress())
    others = [Review(f"u{n}", "a", 5.0, "", "It is a thing.", 1.0) for n in range(30)]
    own = [Review("gone", f"i{n}", 1.0, "", "It is zorblax.", 1.0) for n in range(30)]
    trainer.refresh(send(shop, archive, [event for pair in zip(others, own, strict=True) for event in pair]))

    def lean():
        return trainer.model.describe("zorblax").expected - trainer.model.describe("quintle").expected

    assert lean() < -0.05
    trainer.refresh(send(shop, archive, [DeleteUser("gone", 2.0)]), thorough=True)
    assert lean() == 0


def test_the_backlog_holds_only_standing_reviews_with_text(shop, archive):
    backlog = Backlog(archive)
    reviews = [Review(user, "a", 4.0, "", "old" * (user != "x"), at) for at, user in enumerate("uvwxy", 1)]
    backlog.update(2, send(shop, archive, reviews))
    assert backlog.count(2) == 4
    later = [Review("u", "a", 2.0, "", "new", 9.0), DeleteReview("v", "a", 9.0), DeleteUser("w", 9.0)]
    backlog.update(2, send(shop, archive, later))
    assert backlog.take(backlog.newest(2, 1), 2) == later[:1]
    assert backlog.take(backlog.newest(2, 9), 2) == reviews[4:]
    assert backlog.count(2) == 0


def test_a_flood_on_one_item_teaches_a_bounded_amount(shop, archive):
    trainer = TextTrainer(archive, shop.text, Progress())
    flood = [Review(f"u{n}", "a", 1.0, "", f"It is lovely {n}", 1.0) for n in range(240)]
    trainer.refresh(send(shop, archive, [*flood, Review("v", "b", 5.0, "", "Fine", 1.0)]))
    assert trainer.model.learned_from == MOST_FOR_SENTIMENT + 1


def test_orders_can_be_rolled_back_one_by_one(shop, archive, generated, tmp_path):
    trainer, registry = TextTrainer(archive, shop.text, Progress(), with_topics=False), Registry(tmp_path)
    trainer.refresh(send(shop, archive, generated[:800]))
    trainer.publish(registry)
    with pytest.raises(BadInput, match="earlier versions of the text model are: none"):
        trainer.obey("0", Rollback(), registry)

    def obey(order):
        trainer.obey("id", order, registry)
        trainer.publish(registry)
        return trainer.model

    first, added = trainer.model, obey(Add("hinges", ["hinge"]))
    assert added.describe("The hinge failed").sentences[0].aspect == "hinges"
    trainer.publish(registry)  # as sentiment is refreshed in between
    assert "price" not in obey(Hide("price")).aspect_names
    assert obey(Rollback()).aspect_names == added.aspect_names == [*first.aspect_names, "hinges"]
    assert obey(Rollback()).aspect_names == first.aspect_names
    assert trainer.model.revision == first.revision + 8
    obey(Rename("price", "cost"))
    assert obey(Reset()).aspect_names == first.aspect_names
