"""The names of the state's cells. A cell is a field of a key, as in a Redis hash."""

from reviewcore.contract.answers import Side

Cell = tuple[bytes, bytes]

# A key is one of these and eight bytes. All that belongs to a user is under their key.
USER_PREFIX, ITEM_PREFIX, LIST_PREFIX = b"u", b"i", b"l"
ROW_FIELD = b"r"
PAIR_FIELD_BYTES = 8  # a pair's field is its own key. No other field may have this length

MODEL_KEY, HEAD_FIELD = b"model", b"head"
HEAD = (MODEL_KEY, HEAD_FIELD)
MODEL = (MODEL_KEY, b"model")
LAYOUTS = (MODEL_KEY, b"layouts")

# The journal tells servers which cached rows each commit changed, and which events were passed over. It
# depends on where batches end and on what was sent twice, so it is no part of the state proper.
JOURNAL_KEY = b"journal"
JOURNAL_LENGTH = 128
STAMP = (JOURNAL_KEY, b"stamp")
_MESSAGES_REMEMBERED = 1024  # of each partition, for receipts

VISITOR_FIELD, BURSTS_KEY = b"v", b"bursts"
_ENCODING, _TOWER = b"e", b"tower"


def home_of(side: Side, key: int) -> bytes:
    return (USER_PREFIX if side == "user" else ITEM_PREFIX) + key.to_bytes(8, "little", signed=True)


def journal_cell(commit: int) -> Cell:
    return JOURNAL_KEY, b"%d" % (commit % JOURNAL_LENGTH)


def passed_over_cell(source: str, offset: int) -> Cell:
    _, _, partition = source.rpartition(":")
    return JOURNAL_KEY, b"passed.%b.%d" % (partition.encode(), offset % _MESSAGES_REMEMBERED)


def weights_cell(model: str) -> Cell:
    return MODEL_KEY, f"{model}.weights".encode()


def covariance_cell(model: str) -> Cell:
    return MODEL_KEY, f"{model}.covariance".encode()


def alias_cell(visitor: int) -> Cell:
    """Holds the id of the user that the visitor was identified as."""
    return home_of("user", visitor), b"a"


def visitor_cell(user: int, visitor: int) -> Cell:
    """Holds the visitor's id."""
    return home_of("user", user), VISITOR_FIELD + visitor.to_bytes(8, "little", signed=True)


def visitor_page_cell(page: int) -> Cell:
    return b"visitors", b"%d" % page


def example_cell(number: int) -> Cell:
    return b"examples", b"%d" % number


def burst_cell(number: int) -> Cell:
    return BURSTS_KEY, b"%d" % number


def card_cell(item: int) -> Cell:
    return home_of("item", item), b"c"


def encoding_cell(side: Side, key: int, slot: int) -> Cell:
    return home_of(side, key), b"%b%d" % (_ENCODING, slot)


def tower_head_cell(slot: int) -> Cell:
    return MODEL_KEY, b"%b%d" % (_TOWER, slot)


def is_trained(cell: Cell) -> bool:
    """Whether the trainer sent it, so that the archive cannot give it back."""
    _, field = cell
    return field[:-1] in (_ENCODING, _TOWER)
