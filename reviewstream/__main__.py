"""`python -m reviewstream`."""

import sys
from pathlib import Path

from reviewstream.cli import main

if __name__ == "__main__":
    # `python -m` puts the working folder first, where a user's own features.py would hide ours.
    if not sys.flags.safe_path and Path(sys.path[0]) == Path.cwd():
        sys.path.append(sys.path.pop(0))
    main()
