import contextlib
import gzip
import io
import json
import zipfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from reviewcore.errors import BadInput
from streams.files import ReadOptions, json_rows, read
from streams.files.rows import MAX_ROW_CHARS

GOOD = '{"user": "u", "item": "i", "rating": 5, "time": 1}\n'
CSV = "user,item,rating,text\n" + "".join(f"u{n},i,5,Fine\n" for n in range(300))


def test_bad_rows_are_saved_with_line_and_reason(load, tmp_path):
    content = 'user,item,rating,text\na,i,5,"Two\nlines"\n,i,5,x\n\nb,i,4,"Open\nc,i,3,x\nd,i,2,"Shut"\ne,i\n'
    events, summary = load(content)
    assert [event.user for event in events] == ["a", "c", "d"]
    assert (summary.read, summary.rejected) == (6, 3)
    rejects = Path(summary.rejects)
    assert [json.loads(line) for line in rejects.read_text().splitlines()] == [
        {"line": 4, "reason": "user is missing", "row": ",i,5,x"},
        {
            "line": 6,
            "reason": "the row has a quote mark that is not closed or not doubled",
            "row": 'b,i,4,"Open',
        },
        {"line": 9, "reason": "the row has 2 cells where 4 are expected", "row": "e,i"},
    ]
    assert rejects.parent == tmp_path
    assert rejects.stat().st_mode & 0o077 == 0


def test_two_stray_quotes_do_not_swallow_the_rows_between(load):
    events, _ = load('user,text,item,rating\na,"Open,i,5\nb,x,i,4\nc,x,12",3\n')
    assert [event.user for event in events] == ["b", "c"]


def test_a_line_break_in_a_cell_does_not_depend_on_the_line_ending(load):
    assert load('user,item,text\r\na,i,"Two\r\nlines"\r\n')[0][0].text == "Two\nlines"


def test_a_tsv_may_hold_bare_quotes(load):
    events, _ = load('user\titem\ttext\na\ti\t"Good" amp\nb\ti\t"Open\nc\ti\tx\n')
    assert [event.text for event in events] == ['"Good" amp', '"Open', "x"]


def test_the_rejects_file_is_made_only_if_needed_and_is_never_the_input(load, tmp_path):
    rejects = tmp_path / "out" / "rejects.jsonl"
    assert load(GOOD, rejects=rejects)[1].rejects is None
    assert not rejects.exists()
    assert load(GOOD + "{\n", rejects=rejects)[1].rejects == str(rejects)
    with pytest.raises(BadInput, match="the input itself"):
        read(rejects, ReadOptions(rejects=rejects))


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (lambda: "{oops", "not valid JSON"),
        (lambda: "[1]", "not a JSON object"),
        (lambda: "{'user': __import__('os').getpid()}", "not valid JSON"),
        (lambda: r"{'user': 'u\ud83d', 'item': 'j', 'text': 'x'}", "surrogate"),
        (lambda: '{"user": "u", "item": "j", "rating": true}', "rating must be a number"),
        (lambda: '{"user": "u", "item": "j", "rating": 1%s}' % ("0" * 400), "must be a number"),
        (lambda: '{"a": %s}' % ("[" * 32 + "]" * 32), "nested deeper than 32"),
        (lambda: '{"a": %s' % ("[" * 100_000), "nested deeper than 32"),
        (lambda: "{'a': %s" % ("[" * 100_000), "not valid JSON"),
        (lambda: json.dumps({"user": "u", "item": "j", "text": "x" * 100_001}), "text is longer"),
        (lambda: json.dumps({"text": "x" * 2 * MAX_ROW_CHARS}), "row is longer"),
    ],
)
def test_a_bad_json_line_costs_only_itself(load, row, reason):
    events, summary = load(GOOD + row() + "\n" + GOOD.replace('"u"', '"v"'))
    assert len(events) == 2
    (problem,) = summary.problems
    assert problem.startswith("line 2: ")
    assert reason in problem


def test_a_bad_first_line_does_not_hide_the_format(load):
    assert load("oops\n" + GOOD)[1].problems[0].startswith("line 1: ")


def test_an_array_longer_than_the_window_keeps_its_line_numbers(load, monkeypatch):
    monkeypatch.setattr(json_rows, "MAX_ROW_CHARS", 100)
    rows = [GOOD.strip().replace('"u"', str(n)) for n in range(50)]
    events, summary = load("[\n" + ",\n".join([*rows, "7", GOOD]) + "]")
    assert (len(events), summary.problems) == (51, ["line 52: the row is not a JSON object"])


def two_files():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", CSV)
        archive.writestr("b.csv", CSV)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: gzip.compress(CSV.encode())[:-20], "cut off"),
        (lambda: gzip.compress(CSV.encode())[:-8] + bytes(8), "damaged"),
        (lambda: gzip.compress(CSV.encode())[:10] + b"\xff" * 99, "damaged"),
        (lambda: two_files()[:-30], "cut off"),
        (lambda: b"PAR1" + bytes(50), "cut off"),
        (lambda: f"[{GOOD},{GOOD}", "cut off"),
        (lambda: f"[{GOOD}]\n[{GOOD}]", "one array a file"),
        (lambda: f'{{"items": [{GOOD}], "reviews": [{GOOD}]}}', "one array a file"),
        (two_files, "2 data files.*a.csv"),
        (lambda: "", "empty"),
        (lambda: "[]", "no usable row"),
        (lambda: "user,item,rating\n", "no usable row"),
        (lambda: "user,item,rating\nu,,5\n", "no usable row.*line 2: item is missing"),
        (lambda: (CSV + "u,i,5,Café\n").encode("cp1252"), "not UTF-8 near line 302.*--encoding"),
        (lambda: CSV.encode("utf-16"), "--encoding utf-16"),
        (lambda: gzip.compress(b"x" * 2**20) * 2000, "line 1 does not end"),
        (lambda: "user,item,text\n" + 'a","b\n' * 2000, "quote marks do not pair up"),
    ],
)
def test_a_whole_file_is_refused(load, content, message):
    with pytest.raises(BadInput, match=message):
        load(content())


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_named_encoding_is_used(load, encoding):
    assert load("user,item,text\nu,i,Café".encode(encoding), encoding=encoding)[0][0].text == "Café"


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(
        ["", "user,item,rating,date,type\n", "sku;name;category\n", GOOD, "[", "product/productId:"]
    ),
    st.lists(
        st.sampled_from([*",;\n\r\"'{}[]:\0 5u", "item", '"user"', "1/2/03", "9" * 30, GOOD]), max_size=30
    ),
)
def test_any_text_is_read_or_refused(load, start, pieces):
    with contextlib.suppress(BadInput):
        events, summary = load(start + "".join(pieces))
        assert summary.new <= len(events) <= summary.read - summary.rejected
