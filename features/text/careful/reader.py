"""Reads documents again with the pretrained models, in the clauses that the compiled reader found.

    log-odds of praise = the language model's + the compiled reader's
    P(aspect) = softmax(the head's logits on the clause's embedding + a bonus for seed words)

The first is a product of experts (Hinton 2002): one knows the language, and the other the shop.
"""

import copy
import functools
import math
from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from features.text.answers import DIGITS
from features.text.arrays import Floats, Indices, Places
from features.text.aspects.classifier import WordClassifier
from features.text.aspects.model import AspectModel
from features.text.careful.teaching import Models, class_scores, fit_head
from features.text.lexicon import FOREIGN, REQUEST
from features.text.markup import plain
from features.text.model import TextModel
from features.text.reading import Parsed, Reading, roles_in, stands_alone
from features.text.sentiment import log_odds, totals
from features.text.tokens import owners_of
from reviewcore.contract.answers import TextAnalysis
from reviewcore.formats.facts import Records

MOST_SENTENCES = 40  # of a document; the compiled reader's result stands for the rest
SCALE = 5.0  # log-odds at which sentiment is 0.76
LEAST_PROBABILITY = 0.3  # of a clause's aspect; under it, it has none
# A quote needs these log-odds of its sign, and this probability of its aspect.
# A complaint needs more, since complaints are rarer and a false one does more harm.
PRAISE_LOG_ODDS, COMPLAINT_LOG_ODDS, QUOTED_PROBABILITY = 5.5, -7.0, 0.8
ASPECT_POWER = 0.25  # of that probability, in the quote's confidence
# A lukewarm sentence reads as negative too, so a complaint also needs these log-odds of one or two stars.
LEAST_SEVERITY = math.log(3)
# The compiled reader's stars and verdict count half after this many reviews.
HALF_TRUST = 1_000

_seed_classifier = functools.lru_cache(2)(WordClassifier.of_seeds)
_untaught_head = functools.lru_cache(2)(fit_head)


class CarefulReader:
    """Has the methods of the text model that it refines."""

    def __init__(self, model: TextModel, models: Models) -> None:
        self._model, self._models = model, models
        self._aspect_model = model.aspect_model or AspectModel.common()
        self._trust = model.learned_from / (model.learned_from + HALF_TRUST)

    def analyse(self, documents: Sequence[str]) -> Records:
        records = self._model.analyse(documents, self._refine)
        records["revision"] = self._aspect_model.careful_revision if self._model.revision else 0
        return records

    def describe_all(self, documents: Sequence[str]) -> list[TextAnalysis]:
        answers = self._model.describe_all(documents, self._refine)
        for answer in answers:
            stars = self._trust * answer.expected + (1 - self._trust) * (3 + 2 * answer.sentiment)
            answer.expected, answer.reader = round(stars, DIGITS), "careful"
        return answers

    def _refine(self, parsed: Parsed, compiled: Reading) -> Reading:
        text = parsed.text
        reading = copy.deepcopy(compiled)
        owners, sentence_of = text.sentence_owners, owners_of(reading.first_clauses)
        is_read = np.arange(len(owners)) - text.first_sentences[owners] < MOST_SENTENCES
        sentences, clauses = np.flatnonzero(is_read), np.flatnonzero(is_read[sentence_of])
        if not len(sentences):
            return reading

        whole = np.full(len(owners), np.nan, np.float32)
        whole[sentences] = self._log_odds(parsed, text.first_words, sentences)
        own = whole[sentence_of]
        is_part = np.diff(reading.first_clauses)[sentence_of] > 1
        is_part &= stands_alone(
            np.diff(reading.first_words), totals(parsed.cues.valences, reading.first_words)
        )
        parts = clauses[is_part[clauses]]
        own[parts] = self._log_odds(parsed, reading.first_words, parts)

        # What the models cannot read keeps the compiled reader's result.
        sentences, clauses = np.flatnonzero(~np.isnan(whole)), np.flatnonzero(~np.isnan(own))
        reading.sentence_sentiments[sentences] = np.tanh(whole[sentences] / SCALE)
        reading.clause_sentiments[clauses] = np.tanh(own[clauses] / SCALE)
        reading.document_sentiments[:] = self._verdicts(compiled, owners[sentences], whole[sentences])
        if self._aspect_model.is_english:
            is_english = roles_in(parsed.cues.roles, text.first_words) & FOREIGN == 0
            english = clauses[is_english[sentence_of[clauses]]]
            reading.aspects[english], reading.aspect_chances[english] = self._aspects(
                parsed, reading, english
            )
        reading.confidences[clauses] = self._confidences(parsed, compiled, reading, clauses, own[clauses])
        return reading

    def _confidences(
        self, parsed: Parsed, compiled: Reading, reading: Reading, clauses: Places, odds: Floats
    ) -> Floats:
        """0 for a clause that cannot be quoted."""
        sentences = _texts(parsed, parsed.text.first_words, owners_of(reading.first_clauses)[clauses])
        chances = reading.aspect_chances[clauses]
        is_clear = (odds >= PRAISE_LOG_ODDS) | (odds <= COMPLAINT_LOG_ODDS)
        is_clear &= odds * compiled.clause_sentiments[clauses] >= 0  # the readers agree
        is_clear &= (chances >= QUOTED_PROBABILITY) & ~np.array(
            [one.endswith("?") for one in sentences], bool
        )
        complaints = np.flatnonzero(is_clear & (odds < 0))
        is_clear[complaints] = self._models.severity([sentences[at] for at in complaints]) >= LEAST_SEVERITY
        return np.asarray(is_clear * np.abs(reading.clause_sentiments[clauses]) * chances**ASPECT_POWER)

    def _log_odds(self, parsed: Parsed, bounds: Indices, runs: Places) -> Floats:
        answers = self._models.log_odds(_texts(parsed, bounds, runs))
        # The language model takes a polite request for praise.
        is_request = (roles_in(parsed.cues.roles, bounds) & REQUEST != 0) & (
            totals(parsed.cues.valences, bounds) < 0
        )
        answers = np.where(is_request[runs], np.minimum(answers, 0), answers)
        return np.asarray(answers + log_odds(parsed.scores, bounds)[runs])

    def _verdicts(self, compiled: Reading, owners: Indices, odds: Floats) -> Floats:
        """Stars teach a whole review's verdict well, so the compiled reader counts more in a longer one."""
        counts = np.bincount(owners, minlength=len(compiled.document_sentiments))
        means = np.bincount(owners, odds, len(counts)) / np.maximum(counts, 1)
        kept = np.where(counts > 0, self._trust * (counts - 1) / (counts + 1), 1)
        return np.asarray(
            kept * compiled.document_sentiments + (1 - kept) * np.tanh(means / SCALE), np.float32
        )

    def _aspects(self, parsed: Parsed, reading: Reading, clauses: Places) -> tuple[Places, Floats]:
        """Each clause's place, and its probability. Merged aspects pool theirs."""
        aspects, encoder = self._aspect_model, self._model.settings.encoder
        head = aspects.head
        if head is None or head.encoder != encoder:
            head = _untaught_head(aspects.definitions, self._models, encoder)
        seeds = _seed_classifier(aspects.definitions)
        weights = np.vstack([seeds.weights, np.zeros_like(seeds.bias)])[seeds.rows(parsed.text.stems)]
        hits = np.add.reduceat(weights, reading.first_words[:-1])[clauses]
        scores = class_scores(head, self._models.embed(_texts(parsed, reading.first_words, clauses)), hits)
        chances = softmax(scores, axis=1) @ np.eye(len(aspects.places), dtype=np.float32)[aspects.places]
        best, chance = chances.argmax(axis=1), chances.max(axis=1)
        return np.where(chance >= LEAST_PROBABILITY, aspects.places[best], -1), chance


def _texts(parsed: Parsed, bounds: Indices, runs: Places | Indices) -> list[str]:
    """The plain text of some runs of words, none of which crosses the end of a sentence."""
    text, firsts, ends = parsed.text, bounds[runs], bounds[runs + 1]
    sentences = np.searchsorted(text.first_words, firsts, "right") - 1
    closes = ends == text.first_words[sentences + 1]
    stops = np.where(closes, text.spans[sentences, 1], text.starts.take(ends, mode="clip"))
    spans = zip(text.sentence_owners[sentences], text.starts[firsts], stops, strict=True)
    return [plain(parsed.documents[document][start:stop]) for document, start, stop in spans]
