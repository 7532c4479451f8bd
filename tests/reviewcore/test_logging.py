import json
import subprocess
import sys

SCRIPT = """
import logging, structlog
from reviewcore.errors import Unavailable
from reviewcore.monitoring.logging import configure_logging

configure_logging("learner")
logging.getLogger("faust.agents").error("cannot decode %r", "private words")
for log in structlog.get_logger("streams"), logging.getLogger("uvicorn"):
    for error in ValueError("private words"), Unavailable("Redis is down"):
        try:
            raise error
        except Exception:
            log.exception("failed")
"""


def test_lines_are_json_and_quote_only_our_own_errors():
    output = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True).stderr
    lines = [json.loads(line) for line in output.splitlines()]
    assert [(line["error"], line.get("cause")) for line in lines] == 2 * [
        ("ValueError", None),
        ("Unavailable", "Redis is down"),
    ]
    assert all(line["role"] == "learner" and line["stack"] and line["time"] for line in lines)
    assert "private" not in output
