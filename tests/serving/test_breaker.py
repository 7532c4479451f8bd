import asyncio
import threading
from contextlib import closing

import pytest

from reviewcore.errors import Unavailable
from serving.batcher import Batcher
from serving.breaker import Breaker


def test_a_hung_back_end_is_left_to_one_probe_until_it_answers():
    answers, probes, calls = threading.Event(), [], []

    def probe():
        probes.append(1)
        answers.wait()

    async def scenario(breaker):
        with pytest.raises(Unavailable, match="did not answer"):
            await breaker.aside(answers.wait)
        refused = await asyncio.gather(
            *(breaker.here(calls.append, 1) for _ in range(50)), return_exceptions=True
        )
        assert {type(each) for each in refused} == {Unavailable}
        assert (len(probes), calls) == (1, [])
        answers.set()
        await breaker.here(calls.append, 2)
        assert calls == [2]

    with closing(Breaker("store", probe, seconds=0.5)) as breaker:
        try:
            asyncio.run(scenario(breaker))
        finally:
            answers.set()


def test_a_batch_shares_one_call_and_its_failure_but_not_a_cancellation():
    batches = []

    async def invert(numbers):
        batches.append(numbers)
        return [1 / number for number in numbers]

    async def scenario():
        batcher = Batcher(invert)
        failed = await asyncio.gather(batcher.submit(0), batcher.submit(1), return_exceptions=True)
        assert [type(each) for each in failed] == [ZeroDivisionError] * 2
        batcher.submit(1).cancel()
        assert await asyncio.gather(batcher.submit(2), batcher.submit(4)) == [0.5, 0.25]

    asyncio.run(scenario())
    assert batches == [[0, 1], [1, 2, 4]]
