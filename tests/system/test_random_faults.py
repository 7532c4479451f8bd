"""A short run of `python -m benchmarks.faults`."""

import pytest

from benchmarks.faults.injection import ACTIONS, TARGETS, rounds
from benchmarks.faults.ledger import WrongAnswer
from benchmarks.faults.trial import trial
from tests.support.service import PATIENCE_SECONDS
from tests.support.services import required

FAULTS, SEED = 10, 1


def test_the_seed_fixes_the_faults_and_a_long_run_has_every_kind():
    faults = [fault for each in rounds(400, SEED) for fault in each]
    assert faults == [fault for each in rounds(400, SEED) for fault in each]
    assert len(faults) == 400
    assert len({(fault.action, fault.target) for fault in faults}) == len(ACTIONS) * len(TARGETS)


@pytest.mark.timeout(600)
def test_no_answer_is_wrong_and_nothing_stalls_and_the_ledger_would_notice(tmp_path):
    with required(), trial(tmp_path, SEED, stall_seconds=PATIENCE_SECONDS) as running:
        for faults in rounds(FAULTS, SEED):
            running.run(faults)
        running.check_everything()
        assert all(ledger.acknowledged for ledger in running.ledgers)

        running.service.send({"user": "not in the ledger", "item": "item 0", "rating": 5})
        with pytest.raises(WrongAnswer, match="the number of reviews"):
            running.check()
