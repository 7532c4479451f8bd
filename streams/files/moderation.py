"""Which reviews the shop itself does not show."""

from streams.files import names
from streams.files.cells import truth, word

_UNPUBLISHED = frozenset(
    """unpublished|not published|pending|not-yet|hold|on hold|draft|hidden|rejected|declined|unapproved
    |not approved|disapproved|trash|post-trashed|deleted|removed|archived""".replace("\n    ", "").split("|")
)


def why_not_shown(column: str, cell: object) -> str | None:
    said = word(cell)
    if said == "spam" or (names.has_word(column, "spam") and truth(cell)):
        return "marked as spam"
    if names.plain_name(column) == "commentparent":  # WordPress keeps replies among the reviews
        return "in reply to a review" if said.isdecimal() and int(said) else None
    is_flagged = (
        truth(cell) is False
        if names.fit(column, names.SHOWN)
        else names.fit(column, names.HIDDEN) and truth(cell)
    )
    return "not published" if is_flagged or said in _UNPUBLISHED else None
