"""Reading a column at a time gives just what reading row by row does."""

import csv
import io
import json
import random
from pathlib import Path

import pytest
from msgspec.structs import replace

from streams.files import blocks, delimited_blocks, json_rows, reading

ODD = {
    "user": ["", "Anonymous", "NaN", "NA", "0", 0, 7.0, 7.5, True, None, "x" * 600, [1], "é"],
    "item": ["", "nan", 12, None, "x^", {"a": 1}],
    "rating": ["", 0, "4/5", 4.5, 11, "five", True, None, "NaN"],
    "text": ["", " ", None, 5, "NaN", 'say "hi", ok', "two\nlines", "two\r\nlines", "a\rb", "\ufeffx", "😀"],
    "time": [
        *("", None, "soon", 41698, "20140228", "2014-02-30 00:00:00", "2014-02-28 23:59:60", True, 10**400),
        *(1393545600123, 1393545600.25, "1393545600.1", "1e9", 9 * 10**9, 1393545600123456, "28 Feb 2014"),
        *("2014-02-28T01:02:03.123456Z", "2014-02-28 01:02:03+01:00", "9999-01-01T00:00:00"),
    ],
    "verified": ["", "yes", 1, None],
    "status": ["spam", "pending", None],
    "extra": [[[[[1]]]], {"a": [1]}, 'q"'],
}
DAMAGE = ["", ",,,,,,,", 'a,"open', 'a,b"c,5,x,1,0,ok,', '{"user": ', "\ufeffu,i,5,x,1,0,ok,", "[" * 99]
TIMES = {
    "unix": lambda rng: rng.randrange(10**9, 10**9 + 50),
    "iso": lambda rng: f"2014-02-28T01:02:{rng.randrange(60):02}Z",
    "none": lambda rng: None,
}


def content(form, times, rng):
    lines = [",".join(ODD)] if form == "csv" else []
    for number in range(1500):
        row = {"user": f"u{rng.randrange(40)}", "item": f"i{rng.randrange(9)}", "rating": rng.randint(1, 5)}
        row |= {"text": rng.choice(["Fine, thanks", "Bad"]), "time": TIMES[times](rng)}
        row |= {"verified": rng.random() < 0.5, "status": "ok", "extra": ""}
        if number > 50 and rng.random() < 0.3:
            field = rng.choice(list(ODD))
            row[field] = rng.choice(ODD[field])
        if form == "csv":
            csv.writer(line := io.StringIO()).writerow(row.values())
        lines.append(line.getvalue()[:-2] if form == "csv" else json.dumps(row, ensure_ascii=False))
        if number > 50 and rng.random() < 0.01:
            lines.append(rng.choice(DAMAGE))
    return rng.choice(["\n", "\r\n"]).join(lines)


@pytest.mark.parametrize("form", ["csv", "json"])
@pytest.mark.parametrize("times", TIMES)
@pytest.mark.parametrize("holds", [None, "views"])
def test_blocks_and_rows_agree(load, monkeypatch, form, times, holds):
    def outcome():
        events, summary = load(text, holds=holds)
        rejects = [json.loads(line) for line in Path(summary.rejects).read_bytes().splitlines()]
        return events, replace(summary, rejects=None), [(each["line"], each["reason"]) for each in rejects]

    text, sizes = content(form, times, random.Random(f"{holds} {times}")), []
    monkeypatch.setattr(reading, "SAMPLE_ROWS", 20)
    monkeypatch.setattr(reading, "_ROWS_AT_ONCE", 1)
    for module in (delimited_blocks, json_rows):
        monkeypatch.setattr(module, "BLOCK_CHARS", 3000)
    whole = blocks.Converted

    def counted(*arguments):
        found = whole(*arguments)
        sizes.append(len(found.events) - len(found.odd))
        return found

    monkeypatch.setattr(blocks, "Converted", counted)
    by_blocks = outcome()
    assert sum(sizes) > 800
    monkeypatch.setattr(blocks, "is_plain", lambda _: False)
    assert by_blocks == outcome()
