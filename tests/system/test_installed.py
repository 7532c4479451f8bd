"""The built wheel works away from the checkout, in a folder that holds a user's own modules of our names."""

import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from numba.core.caching import UserProvidedCacheLocator

from reviewstream import Client
from tests.support.service import Deployment

ROOT = Path(__file__).parents[2]
COMMON_NAMES = ("features", "serving", "streams", "trainers")
# Python runs this as each process starts. An editable install would otherwise supply what the wheel lacks.
HIDE_THE_CHECKOUT = f"import sys; sys.path[:] = [path for path in sys.path if path != {str(ROOT)!r}]"
USERS_SCRIPT = """
import sys, features, reviewstream
with reviewstream.Client(sys.argv[1]) as client:
    print(reviewstream.__file__, features.OWN, client.predict("u1", "i1").known_user, sep="\\n")
"""


def install(site):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", site, ROOT], check=True)
    (wheel,) = site.glob("*.whl")
    with zipfile.ZipFile(wheel) as packed:
        packed.extractall(site)
    (site / "sitecustomize.py").write_text(HIDE_THE_CHECKOUT)
    # Compiling takes minutes, so the copy borrows the checkout's kernels. Numba files them by source folder.
    name_of = UserProvidedCacheLocator.get_suitable_cache_subpath
    for cache in {source.parent.relative_to(site) / "__pycache__" for source in site.rglob("*.py")}:
        for kernels in (ROOT / cache).glob(f"numba-*/{name_of(ROOT / cache)}"):
            shutil.copytree(kernels, site / cache / kernels.parent.name / name_of(site / cache))


def test_the_wheel_replays_and_serves_beside_a_users_own_modules(tmp_path):
    site, home = tmp_path / "site", tmp_path / "home"
    install(site)
    with Deployment(home) as shop:
        shop.environment["PYTHONPATH"] = str(site)
        for name in COMMON_NAMES:
            (home / f"{name}.py").write_text("OWN = True")
        reviews = [{"user": f"u{n}", "item": f"i{n % 3}", "rating": 4, "text": "Warm."} for n in range(9)]
        (home / "reviews.json").write_text(json.dumps(reviews))
        # These marks tell the installed files from the checkout's.
        for page in ("serving/static/index.html", "streams/replay/report.html"):
            (site / page).write_text((site / page).read_text("utf-8") + "<!-- installed -->", "utf-8")

        shop.command("replay", "reviews.json", "--out", "out", "--no-towers")
        assert json.loads((home / "out/report.json").read_text())["reviews"] == len(reviews)
        assert "<!-- installed -->" in (home / "out/report.html").read_text("utf-8")

        service = shop.up()
        assert "<!-- installed -->" in service.http.get("/").text
        for page in ("/", "/docs"):
            assets = re.findall(r'<(?:script|link)[^>]* (?:src|href)="([^"]+)"', service.http.get(page).text)
            assert {service.http.get(asset).status_code for asset in assets} == {200}

        with Client(service.url) as client:
            client.send(reviews)
            service.settle()
            assert client.profile(item="i1").reviews == 3
        script = [sys.executable, "-c", USERS_SCRIPT, service.url]
        printed = subprocess.check_output(script, cwd=home, env=shop.environment, text=True)
        assert printed.splitlines() == [str(site / "reviewstream/__init__.py"), "True", "True"]
