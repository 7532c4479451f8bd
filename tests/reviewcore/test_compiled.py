import shutil
import subprocess
import sys
from pathlib import Path

import reviewcore

KERNEL = """
from reviewcore.system.compiled import compiled
from reviewcore.number import NUMBER

@compiled
def number():
    return NUMBER
"""


def test_a_change_in_an_imported_file_is_not_hidden_by_the_cache(tmp_path):
    package = tmp_path / "reviewcore"
    (package / "system").mkdir(parents=True)
    for name in ("__init__.py", "system/__init__.py", "system/compiled.py"):
        shutil.copy(Path(reviewcore.__file__).parent / name, package / name)
    (package / "kernel.py").write_text(KERNEL)
    for number in ("1", "22"):
        (package / "number.py").write_text(f"NUMBER = {number}\n")
        command = [sys.executable, "-c", "from reviewcore.kernel import number; print(number())"]
        assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == number
