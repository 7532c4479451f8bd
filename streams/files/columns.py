"""Chooses each field's columns, by their names and their content together."""

import re
from collections.abc import Callable, Collection
from typing import Any

from streams.files import attributes, dates, interactions, names, ratings, users
from streams.files.cells import truth
from streams.files.names import CATALOGUE_NAMES, REVIEW_NAMES, Fit, Names
from streams.files.sample import Sample

ITEM_FIELDS = CATALOGUE_NAMES | {attributes.PREFIX + name: usual for name, usual in attributes.USUAL.items()}
MOSTLY = 0.5  # the share of a column's cells that must look right for its name to be believed
SURELY = 0.8  # and where its name says little or nothing
NEARLY_AS_FULL = 0.9  # a few gaps do not make a column lose to one with a worse name
_LEAST_REPEATS = 2  # of items, before it shows anything that a column never differs within one
_BOOK_WORDS = "isbn isbn13 book publisher"
_SHOP_WORDS = "title price category categories genre genres brand vendor"
_LATER_TIMES = "updated update modified edited last order purchase invoice stay stayed visit experience"
_OWN_TIMES = "review reviewed comment rating rated created creation submit submitted posted published written"
_NUMBER = re.compile(r"[\d,. ]+")


class Chooser:
    """Each method gives columns, best first. In a row, the first of them that is filled gives the value."""

    def __init__(self, sample: Sample, taken: Collection[str]) -> None:
        self._sample, self._taken = sample, set(taken)
        self.unclear: dict[str, list[str]] = {}  # fields with several columns, none better than the others

    def of_reviews(self, given: dict[str, list[str]]) -> dict[str, list[str]]:
        """`given` holds the fields that are settled."""
        found = dict(given)

        def choose(field: str, how: Callable[[], list[str]]) -> None:
            if field not in found:
                found[field] = how()
                self._taken.update(found[field])

        choose("item", self._reviewed_item)
        item = next(iter(found["item"] or self._item(CATALOGUE_NAMES["item"], "")), None)
        choose("text", lambda: self._text() or self._description(item))
        choose("rating", lambda: self._rating(item))
        choose("user", lambda: self._user(item, has_text=bool(found["text"])))
        choose("title", lambda: self._title(item))
        choose("time", self._time)
        choose("verified", lambda: self._best("verified", self._fitting(REVIEW_NAMES["verified"], truth)))
        choose("event", self._event)
        choose("status", self._status)
        return found

    def of_items(self, given: dict[str, list[str]]) -> dict[str, list[str]]:
        fits = {field: self._named(usual) for field, usual in ITEM_FIELDS.items()}
        sure = {
            field: [column for column in each if not each[column].is_guess] for field, each in fits.items()
        }
        inner = (column for column in self._sample.columns if column.startswith(attributes.PREFIX))
        return {
            "item": [] if "item" in given else self._item(CATALOGUE_NAMES["item"], "item"),
            "title": self._best("title", fits["title"]),
            "categories": sure["categories"] or list(fits["categories"])[:1],
            "available": sure["available"][:1],
            "parent": sure["parent"][:1],
            **{field: columns for field, columns in sure.items() if field.startswith(attributes.PREFIX)},
            **{column: [column] for column in inner if column.count(".") == 1},
        } | given

    def _named(self, usual: Names) -> dict[str, Fit]:
        return {column: fit for column, fit in self._sample.named(usual).items() if column not in self._taken}

    def _fitting(self, usual: Names, test: Callable[[Any], object]) -> dict[str, Fit]:
        """A name that is only a guess must be borne out by the cells."""
        return {
            column: fit
            for column, fit in self._named(usual).items()
            if not fit.is_guess or self._sample.share(column, lambda cell: test(cell) is not None) >= SURELY
        }

    def _best(self, field: str, fits: dict[str, Fit]) -> list[str]:
        """The best that is filled, after any better ones that are empty so far."""
        filled = [column for column in fits if self._sample.values(column)]
        if not filled:
            return list(fits)[:1]
        best = fits[filled[0]]
        chosen = self._one_of(field, [column for column in filled if best.is_guess or fits[column] == best])
        return chosen and list(fits)[: list(fits).index(filled[0]) + 1]

    def _one_of(self, field: str, rivals: list[str]) -> list[str]:
        if len({tuple(map(str, self._sample.values(column))) for column in rivals}) > 1:
            self.unclear[field] = rivals
            return []
        return rivals[:1]

    def _fullest(self, field: str, fits: dict[str, Fit], fill: Callable[[str], int]) -> list[str]:
        most = max(map(fill, fits), default=0)
        full = {column: fit for column, fit in fits.items() if fill(column) >= NEARLY_AS_FULL * most}
        return self._best(field, full)[-1:]

    def _item(self, usual: Names, field: str) -> list[str]:
        fits = self._fitting(usual, lambda cell: cell if type(cell) in (str, int) else None)
        return self._fullest(field, fits, lambda column: len(self._sample.values(column)))

    def _reviewed_item(self) -> list[str]:
        """Where the review's own fields are nested, a bare id is the product's."""
        inner = [column for column in self._sample.columns if names.is_inside_review(column)]
        bare = [column for column in self._sample.columns if names.plain_name(column) == "id"]
        found = self._item(REVIEW_NAMES["item"], "item")
        is_weak = not found or names.plain_name(found[0]) == "asins"  # which holds a list
        return bare[:1] if inner and bare and is_weak else found

    def _text(self) -> list[str]:
        def is_tally(column: str, fit: Fit) -> bool:
            may_be = fit.is_guess or names.plain_name(column) in ("reviews", "comments")
            return may_be and self._sample.share(column, lambda cell: _NUMBER.fullmatch(str(cell))) > MOSTLY

        fits = self._fitting(REVIEW_NAMES["text"], lambda cell: cell if " " in str(cell) else None)
        return self._best("text", {column: fit for column, fit in fits.items() if not is_tally(column, fit)})

    def _description(self, item: str | None) -> list[str]:
        """It is the product's, unless it differs between an item's rows."""
        named = (column for column in self._sample.columns if names.plain_name(column) == "description")
        has_stars = self._named(REVIEW_NAMES["rating"])
        return [column for column in named if has_stars and self._sample.varies_within_items(column, item)]

    def _title(self, item: str | None) -> list[str]:
        fits = self._named(REVIEW_NAMES["title"])
        is_nested = any(map(names.is_inside_review, self._sample.columns))
        for column in [column for column in fits if names.plain_name(column) == "title"]:
            if is_nested or self._describes_items(column, item, least_items=2):
                del fits[column]
        return self._best("title", fits)

    def _rating(self, item: str | None) -> list[str]:
        fits = self._fitting(REVIEW_NAMES["rating"], ratings.number_in)
        own = {
            column: fit
            for column, fit in fits.items()
            if not (self.is_average(column) and not self._sample.varies_within_items(column, item))
        }
        stars = self._best("rating", own if any(map(self._sample.values, own)) else fits)
        if "rating" in self.unclear or any(map(self._sample.values, stars)):
            return stars
        thumbs = [
            column
            for column in self._named(names.THUMBS)
            if self._sample.share(column, lambda cell: ratings.thumb(cell) is not None) >= SURELY
        ]
        # Thumbs are the poorer rating, so they are not taken beside what may be stars.
        spare = (
            c for c in self._sample.columns if c not in self._taken and not names.has_word(c, names.TALLIES)
        )
        rivals = [c for c in spare if not (names.is_code(c) or self._is_flag(c)) and self.looks_like_stars(c)]
        return self._one_of("rating", rivals + thumbs[:1]) if thumbs else stars

    def looks_like_stars(self, column: str) -> bool:
        return bool(names.words_of(column)) and self._sample.share(column, ratings.is_stars) == 1

    def is_average(self, column: str) -> bool:
        return self._sample.share(column, ratings.is_between_halves) > 0

    def _user(self, item: str | None, has_text: bool) -> list[str]:
        """An id or an e-mail, whichever more rows have, and then names for the rows that have neither."""
        ids, emails, given_names = (
            self._fitting(usual, lambda cell: cell if truth(cell) is None else None)
            for usual in (names.USER_IDS, names.USER_EMAILS, names.USER_NAMES)
        )
        given_names = {
            column: fit for column, fit in given_names.items() if self._names_reviewer(column, item, has_text)
        }
        for column in list(ids):
            if (
                emails
                and names.plain_name(column) == "user"
                and self._sample.share(column, users.is_name) > MOSTLY
            ):
                given_names[column] = ids.pop(column)
        candidates = [*ids, *emails, *given_names]
        people = {
            column: [
                cell for cell in self._sample.values(column) if users.is_somebody(cell, len(candidates) > 1)
            ]
            for column in candidates
        }
        distinct = {column: len(set(map(str, cells))) for column, cells in people.items()}
        # An import may give all reviews the shop's own address or account.
        shared = {column for column in candidates if distinct[column] == 1 < len(people[column])}
        shared = shared if max(distinct.values(), default=0) > 2 else set()
        best_id, best_email, best_name = (
            self._fullest(
                "user", {c: fit for c, fit in fits.items() if c not in shared}, lambda c: len(people[c])
            )
            for fits in (ids, emails, given_names)
        )
        if best_id and best_email and len(people[best_id[0]]) < NEARLY_AS_FULL * len(people[best_email[0]]):
            best_id, best_email = best_email, best_id
        if any(people[column] for column in best_id + best_email):
            self.unclear.pop("user", None)
        return list(dict.fromkeys(best_id + best_email + best_name))

    def _names_reviewer(self, column: str, item: str | None, has_text: bool) -> bool:
        """An author may have written the book, and a name may be the product's."""
        if not (names.has_word(column, "author") or names.plain_name(column) == "name"):
            return True
        if names.has_word(column, "review reviews comment") or self._sample.varies_within_items(column, item):
            return True
        is_of_catalogue = not has_text and (
            names.plain_name(column) == "name" or self._sample.with_word(_SHOP_WORDS)
        )
        is_anonymous = not any(users.is_somebody(cell, False) for cell in self._sample.values(column))
        return is_anonymous or not (is_of_catalogue or self._describes_items(column, item, least_items=1))

    def _describes_items(self, column: str, item: str | None, least_items: int) -> bool:
        sample = self._sample
        if sample.varies_within_items(column, item):
            return False
        if sample.with_word(_BOOK_WORDS) and sample.with_word("author authors publisher"):
            return True
        return (
            sample.repeats(item) >= _LEAST_REPEATS
            and len(set(map(str, sample.values(column)))) >= least_items
        )

    def _time(self) -> list[str]:
        """A named column that cannot be read is given last of all, so that the refusal can name it."""
        sample = self._sample
        named = [
            column
            for column, fit in self._named(REVIEW_NAMES["time"]).items()
            if not fit.is_guess and not (names.has_word(column, "published posted") and self._is_flag(column))
        ]
        usable = [column for column in named if sample.share(column, dates.is_time) >= MOSTLY]
        if usable:
            return [column for column in named if column in usable or not sample.values(column)]
        found = [
            column
            for column in sample.columns
            if column not in self._taken
            and not names.has_word(column, REVIEW_NAMES["time"].unless)
            and sample.share(column, dates.is_spelled_date if names.is_code(column) else dates.is_date)
            >= SURELY
        ]
        for words, wanted in ((_LATER_TIMES, False), (_OWN_TIMES, True), ("gmt utc", True)):
            found = [column for column in found if names.has_word(column, words) == wanted] or found
        return self._one_of("time", found) or named[:1]

    def _is_flag(self, column: str) -> bool:
        return self._sample.share(column, lambda cell: truth(cell) is not None) >= SURELY

    def _event(self) -> list[str]:
        fits = self._named(REVIEW_NAMES["event"])
        return [
            column for column in fits if any(map(interactions.is_behaviour, self._sample.values(column)))
        ][:1]

    def _status(self) -> list[str]:
        kinds = (names.STATUS, names.SHOWN, names.HIDDEN)
        return [column for usual in kinds for column, fit in self._named(usual).items() if not fit.is_guess]
