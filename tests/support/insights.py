"""A real learner, outbox and archive, fed reviews whose opinions are given and not read from their text."""

from typing import NamedTuple

import numpy as np

from features.insights import Insights
from reviewcore.archive import Archive
from reviewcore.contract.events import Review
from reviewcore.formats.facts import Kind
from reviewcore.formats.outbox import unpack
from tests.support.shop import START, Shop

NAMES = ["sound", "battery", "price"]


class Said(NamedTuple):
    """A review with one sentence, which is also a quote, for each of its opinions."""

    review: Review
    opinions: list[tuple[str, int, str]]  # aspect, sentiment out of 100, sentence
    revision: int
    kind: Kind

    def again(self, revision, *opinions):
        """As another reader reads it."""
        return Said(self.review, list(opinions), revision, Kind.REANALYSIS)


def said(user, item, rating, *opinions, day=0.0, revision=2):
    text = " ".join(sentence for _, _, sentence in opinions) or "It came."
    return Said(
        Review(user, item, rating, "", text, START + day * 86_400), list(opinions), revision, Kind.REVIEW
    )


class ArchivedShop(Shop):
    def __init__(self, folder):
        super().__init__(folder)
        self.archive = Archive(folder, durable=False)
        self.insights = Insights(self.archive, self.store)

    def tell(self, *given):
        events = [each.review if isinstance(each, Said) else each for each in given]
        facts = self.facts(events)
        for at, each in enumerate(given):
            if isinstance(each, Said):
                facts["kind"][at] = each.kind
                _fill(facts["analysis"][at], each)
        self.learner.learn(events, facts)
        self.learner.commit("", 0)

    def archive_outbox(self):
        if entries := self.store.outbox(0, 10_000):
            self.archive.append([unpack(packed)[0] for _, packed in entries])
            self.store.trim_outbox(entries[-1][0])
            self.archive.purge()
            self.archive.compact()

    def view(self, names=NAMES, **options):
        self.insights.catch_up(self.head.checkpoint.sequence)
        return self.insights.view(names, **options)

    def view_afresh(self):
        """As a server that starts now sees it."""
        self.archive_outbox()
        self.insights.close()
        self.insights = Insights(self.archive, self.store)
        return self.view()


def _fill(analysis, given):
    analysis["revision"] = given.revision
    analysis["mentions"][:] = analysis["aspect_sentiment"][:] = 0
    analysis["quotes"][:] = np.zeros(1, analysis["quotes"].dtype)
    for place, (aspect, sentiment, sentence) in enumerate(given.opinions):
        slot = NAMES.index(aspect)
        analysis["mentions"][slot] += 1
        analysis["aspect_sentiment"][slot] += sentiment
        quote = analysis["quotes"][place]
        quote["start"], quote["length"] = given.review.words.index(sentence), len(sentence)
        quote["aspect"], quote["sentiment"] = slot, sentiment
