"""An admin's orders about the aspects and the text model, as the client sends them."""

from typing import Annotated

from msgspec import Meta, Struct

from reviewcore.contract.answers import Aspect

Name = Annotated[str, Meta(min_length=1, max_length=60)]


class _Order(Struct, tag_field="action", tag=str.lower, forbid_unknown_fields=True):
    pass


class Add(_Order):
    """A new aspect, in the next free place. With no words, its name serves as them."""

    name: Name
    words: Annotated[list[Name], Meta(max_length=50)] = []


class Rename(_Order):
    name: Name
    to: Name


class Merge(_Order):
    name: Name
    into: Name


class Hide(_Order):
    name: Name


class Show(_Order):
    """Undoes `hide`."""

    name: Name


class Reset(_Order):
    """Chooses the aspects afresh, which reorders Feast's arrays."""


class Rollback(_Order):
    """To a version of the text model: by default, the one before the admin's latest change."""

    version: Annotated[int, Meta(ge=1)] | None = None


AspectOrder = Add | Rename | Merge | Hide | Show | Reset | Rollback


class AspectsChanged(Struct):
    done: bool  # False while the order still waits for the trainer
    aspects: list[Aspect]
    model_version: int
