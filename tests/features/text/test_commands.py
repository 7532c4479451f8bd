import csv
import functools
import json
import subprocess
import sys
import threading
import tomllib
import zipfile
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from click.testing import CliRunner

from features.text.resources import GLOVE
from reviewcore.errors import BadInput, Unavailable
from reviewcore.registry import Registry
from reviewcore.settings import Settings
from reviewstream.cli import reviewstream


def run(*arguments, typed=None):
    result = CliRunner().invoke(reviewstream, list(map(str, arguments)), typed, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(params=["rating", "polarity"])
def labelled(request, tmp_path, generate):
    documents, stars = generate(300)
    labels = stars if request.param == "rating" else (stars - 3) // 2
    with (tmp_path / "reviews.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", request.param), *zip(documents, labels, strict=True)])
    return tmp_path / "reviews.csv"


def test_analyze_answers_every_line(labelled):
    typed = b"\xef\xbb\xbfThe tone is zorp.\r\n\n\xff odd \x0b\xe2\x80\xa8 bytes\nThe cord is blick."
    answers = [
        json.loads(line) for line in run("analyze", "--learn-from", labelled, typed=typed).split("\n")[:-1]
    ]
    assert len(answers) == 4
    assert answers[0]["sentiment"] > 0 == answers[1]["sentiment"] > answers[3]["sentiment"]
    assert answers[0]["sentences"][0]["text"] == "The tone is zorp."
    assert answers[0]["sentences"][0]["aspect"]


def test_analyze_answers_before_its_input_ends(model, tmp_path):
    model.publish(Registry(tmp_path), {})
    command = [sys.executable, "-X", "importtime", "-m", "reviewstream", "analyze", "--data-dir", tmp_path]
    with (
        (tmp_path / "imports").open("w") as imports,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=imports) as child,
    ):
        child.stdin.write(b"Great tone\n")
        child.stdin.flush()
        assert json.loads(child.stdout.readline())["model_version"] == 1
    assert "sklearn" not in (tmp_path / "imports").read_text()


def test_evaluate_polarity_shows_the_baselines(labelled):
    report = json.loads(run("evaluate-polarity", labelled, "--seeds", 1, "--json"))
    assert report["accuracy"] > 0.95 > 0.8 > report["baselines"]["stratified dummy"]["accuracy"]
    assert (
        report["balanced_accuracy"]
        > 0.95
        > 0.7
        > report["baselines"]["stratified dummy"]["balanced_accuracy"]
    )
    assert "word TF-IDF SVM" in run("evaluate-polarity", labelled, "--seeds", 1)


def test_a_small_file_of_mostly_praise_is_not_all_called_praise(real_data):
    path = real_data("formats/snap_finefoods_1000.txt.gz")
    report = json.loads(run("evaluate-polarity", path, "--seeds", 1, "--json"))
    for measure in ("accuracy", "balanced_accuracy"):
        assert report[measure] > report["baselines"]["word TF-IDF SVM"][measure]


def test_evaluate_polarity_needs_both_signs(tmp_path):
    (tmp_path / "few.csv").write_text("text,rating\ngood,5\nfine,4\nso so,3\n")
    with pytest.raises(BadInput, match="2 positive and 0 negative"):
        run("evaluate-polarity", tmp_path / "few.csv")


@pytest.fixture
def download(tmp_path):
    """Runs the command against a mirror on loopback."""
    (tmp_path / "senti.txt").write_text("# A comment\na\t1\t0.5\t0\tzorp#1\ta gloss\n")
    (tmp_path / "page.html").write_text("<html>Sign in</html>")
    with zipfile.ZipFile(tmp_path / "glove.zip", "w") as archive:
        archive.writestr(GLOVE, "the 0.1 0.2\n")
    server = HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    mirror = f"http://127.0.0.1:{server.server_port}/"
    yield lambda senti, glove: run(
        "download",
        f"--data-dir={tmp_path}/data",
        f"--sentiwordnet-url={mirror}{senti}",
        f"--glove-url={mirror}{glove}",
    )
    server.shutdown()
    server.server_close()


def test_download_prints_settings_that_work(download):
    printed = download("senti.txt", "glove.zip")
    settings = Settings(**tomllib.loads(printed))
    assert "zorp" in settings.text.sentiwordnet.read_text()
    assert settings.towers.glove.read_text() == "the 0.1 0.2\n"
    assert download("absent", "absent") == printed


@pytest.mark.parametrize(
    ("senti", "glove", "error", "kept"),
    [
        ("absent", "glove.zip", Unavailable, 0),
        ("page.html", "glove.zip", BadInput, 0),
        ("senti.txt", "page.html", BadInput, 1),
    ],
)
def test_a_failed_download_leaves_no_file(download, tmp_path, senti, glove, error, kept):
    with pytest.raises(error, match=r"127\.0\.0\.1"):
        download(senti, glove)
    assert len(list((tmp_path / "data" / "resources").iterdir())) == kept
