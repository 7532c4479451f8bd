"""A compiler's work never falls on a request, even on a server that started with nothing learned."""

import gc
import subprocess
import sys
from pathlib import Path

from numba.core.dispatcher import Dispatcher

from tests.support.api import server_alone


def loaded_kernels():
    gc.unfreeze()
    kernels = [each for each in gc.get_objects() if issubclass(type(each), Dispatcher)]
    return {(each.py_func.__qualname__, str(signature)) for each in kernels for signature in each.signatures}


def main(empty, stocked, user, item):
    with server_alone(empty):
        warmed = loaded_kernels()
    with server_alone(stocked) as http:
        both = {"user": user, "item": item}
        filters = {"category": "none such", "exclude": item, "min_stars": 4}
        for path, ids, more in (
            ("predict", both, {}),
            ("recommend", {"user": user}, filters | {"viewed": item}),
            ("similar", {"item": item}, filters),
            ("explain", both, {}),
        ):
            for query in (ids, ids | more, dict.fromkeys(ids, "unknown")):
                http.get(f"/v1/{path}", params=query).raise_for_status()
        for path, body in (
            ("predict", [both] * 3),
            ("rank", {"user": user, "items": [item, "unknown"]}),
            ("analyze", {"text": "Not <b>bad</b> &amp; cheap 🎸. لكن الصوت سيئ"}),
            ("analyze", {"text": ""}),
        ):
            http.post(f"/v1/{path}", json=body).raise_for_status()
    assert warmed and loaded_kernels() == warmed, loaded_kernels() - warmed


def test_no_request_loads_a_kernel(shop, tmp_path):
    """In a process of its own, where no other test has loaded any."""
    arguments = [tmp_path, shop.deployment.settings.data_dir, shop.user, shop.item]
    command = [sys.executable, "-m", "tests.serving.test_warm_up", *arguments]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]


if __name__ == "__main__":
    main(*sys.argv[1:])
