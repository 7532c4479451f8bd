"""A reading as the sentences and opinions that users see."""

from collections.abc import Iterator, Sequence

from features.text.markup import plain
from features.text.reading import Parsed, Reading
from reviewcore.contract.answers import Opinion, Sentence

DIGITS = 4


def sentences_of(parsed: Parsed, reading: Reading, names: Sequence[str]) -> Iterator[tuple[int, Sentence]]:
    """Each sentence after its document's number."""
    aspects, sentiments = reading.aspects.tolist(), reading.clause_sentiments.tolist()
    bounds, text = reading.first_clauses.tolist(), parsed.text
    columns = (text.sentence_owners.tolist(), text.spans.tolist(), reading.sentence_sentiments.tolist())
    for at, (document, (start, end), whole) in enumerate(zip(*columns, strict=True)):
        found: dict[str, list[float]] = {}
        for clause in range(bounds[at], bounds[at + 1]):
            if aspects[clause] >= 0:
                found.setdefault(names[aspects[clause]], []).append(sentiments[clause])
        opinions = [Opinion(name, round(sum(own) / len(own), DIGITS)) for name, own in found.items()]
        # The sentence's aspect is the one that its sentiment is most true of.
        main = max(opinions, key=lambda opinion: opinion.sentiment * whole).aspect if opinions else None
        words = plain(parsed.documents[document][start:end])
        yield document, Sentence(words, main, round(whole, DIGITS), opinions)
