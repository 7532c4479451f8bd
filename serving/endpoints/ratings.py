from typing import Annotated

from msgspec import Meta, Raw, Struct

from reviewcore.contract.answers import Prediction
from reviewcore.contract.api import MAX_PAIRS
from reviewcore.system.access import Level
from serving.endpoints.ids import Id, JsonId
from serving.http.endpoint import endpoint
from serving.http.replies import Reply, encode
from serving.service import Service

PAIRS_A_TURN = 100


class PairQuery(Struct):
    user: Id
    item: Id


class Pair(Struct, gc=False):
    user: JsonId
    item: JsonId


PairList = Annotated[list[Pair], Meta(max_length=MAX_PAIRS)]


class Pairs(Struct):
    pairs: PairList


class Predictions(Struct):
    predictions: list[Prediction]


@endpoint("GET", "/v1/predict", Level.READ)
async def predict(service: Service, query: PairQuery) -> Prediction:
    """Predict the stars that a user would give an item

    `expected` is the mean, with the least RMSE, and `stars` the median, with the least MAE. `probabilities`
    are those of 1 to 5 stars. An unknown user or item gets an answer too, marked as such.
    """
    return await service.predictions.submit((query.user, query.item))


@endpoint("POST", "/v1/predict", Level.READ, answer=list[Prediction] | Predictions)
async def predict_many(service: Service, body: PairList | Pairs) -> Reply:
    """Predict many pairs

    An array of pairs gives an array of predictions, in order. `{"pairs": [...]}` gives
    `{"predictions": [...]}`.
    """
    pairs = body.pairs if isinstance(body, Pairs) else body

    async def encoded(start: int) -> bytes:
        part = [(str(pair.user), str(pair.item)) for pair in pairs[start : start + PAIRS_A_TURN]]
        return encode(await service.on_store.here(service.recommender.predict, part))[1:-1]

    parts = await service.bulk.map(encoded, range(0, len(pairs), PAIRS_A_TURN))
    array = b"[%b]" % b",".join(parts)
    return Reply(200, encode({"predictions": Raw(array)}) if isinstance(body, Pairs) else array)
