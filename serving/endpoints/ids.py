from typing import Annotated

from msgspec import Meta

from reviewcore.contract.events import MAX_ID_CHARS

Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_CHARS)]
# As in events, a JSON integer means its digits.
JsonId = Id | int
