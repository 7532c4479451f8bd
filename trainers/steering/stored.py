"""The policy in the state. The head has its checksum, by which a server sees at no cost that it changed."""

import zlib

import msgspec
import structlog

from reviewcore.contract.events import Directive
from reviewcore.contract.steering import Policy
from reviewcore.errors import BadInput, NewerFormat
from reviewcore.state.keys import MODEL_KEY
from reviewcore.state.state import State
from reviewcore.store import Store
from trainers.steering.orders import Order, obeyed

SUBJECT = "rules"  # of the directives, and so the name of the component that obeys them
CELL = (MODEL_KEY, b"policy")


def read_policy(store: Store) -> Policy:
    return decode_policy(*store.read(*zip(CELL, strict=True)))


def decode_policy(packed: bytes | None) -> Policy:
    try:
        return msgspec.msgpack.decode(packed, type=Policy) if packed else Policy()
    except msgspec.ValidationError as error:
        raise NewerFormat.unknown(f"the stored rules hold something ({error})") from None


def checksum(packed: bytes | None) -> int:
    return zlib.crc32(packed or b"")


def obey(state: State, directive: Directive) -> None:
    try:
        order: Order = msgspec.json.decode(directive.body, type=Order)
    except msgspec.ValidationError as error:
        raise NewerFormat.unknown(f"an admin's order holds something ({error})") from None
    try:
        policy = obeyed(decode_policy(*state.read([CELL])), order, directive.time or 0.0)
    except BadInput as error:
        structlog.get_logger().warning("passed over an order that another overtook", cause=str(error))
        return
    packed = state.uncommitted[CELL] = msgspec.msgpack.encode(policy)
    state.head.policy = checksum(packed)
