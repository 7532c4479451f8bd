"""A small file that describes a huge one is read in little memory, or refused for what it is."""

import gzip
import io
import subprocess
import sys
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from reviewcore.errors import BadInput

MOST_MEGABYTES = 500
READ = """
import pathlib, sys
from reviewcore.errors import BadInput
from streams.files import ReadOptions, read
try:
    reading = read(pathlib.Path(sys.argv[1]), ReadOptions(rejects=pathlib.Path("/dev/null")))
    print(sum(map(len, reading)), "events", reading.summary)
except BadInput as error:
    print(error)
status = pathlib.Path("/proc/self/status").read_text()
print(int(status.partition("VmHWM:")[2].split()[0]) // 1000)
"""


def repeated(value, count):
    return pa.DictionaryArray.from_arrays(pa.array([0] * count, pa.int32()), pa.array([value]))


def parquet(text, **options):
    users = [f"u{n}" for n in range(len(text))]
    table = pa.table({"user": users, "item": users, "rating": [5] * len(text), "text": text})
    pq.write_table(table, file := io.BytesIO(), **{"store_schema": False, "compression": "zstd"} | options)
    return file.getvalue()


def workbook(cells):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["user", "item", "text"])
        for row, column, text in cells:
            sheet.write_string(row, column, text)
    return file.getvalue()


def zipped(content, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        archive.writestr("reviews", content)
    return file.getvalue()


def long_lines():
    row = b'{"user": "u", "item": "i", "rating": 5, "x": [%b{}]}\n' % (b"{}," * 1_000_000)
    return gzip.compress(row) * 10


FILES = {
    "dictionary values": (lambda: parquet(repeated("x" * 500_000, 5000)), "expands to more than"),
    "the same, typed": (lambda: parquet(repeated("x" * 500_000, 5000), store_schema=True), "expands to"),
    "a list of them": (
        lambda: parquet(pa.ListArray.from_arrays([0, 5000], repeated("x" * 500_000, 5000))),
        "expands to more than",
    ),
    "a few long values": (lambda: parquet(repeated("x" * 90_000, 500)), "500 events"),
    "shared strings": (lambda: workbook((n, 2, "x" * 32_000) for n in range(1, 20_000)), "expands to"),
    "a far cell": (lambda: workbook([(1_000_000, 16_000, "x")]), "expands to more than"),
    "long JSON rows": (long_lines, "10 events"),
    "a long Python literal": (lambda: gzip.compress(b"{'a': [%b]}\n" % (b"1," * 1_900_000)), "no usable row"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak memory from /proc")
@pytest.mark.parametrize("name", FILES)
def test_memory_stays_bounded(tmp_path, name):
    make, expected = FILES[name]
    (path := tmp_path / "file").write_bytes(make())
    assert path.stat().st_size < 300_000
    said, megabytes = subprocess.check_output([sys.executable, "-c", READ, path], text=True).splitlines()
    assert expected in said
    assert int(megabytes) < MOST_MEGABYTES


def test_archives_within_archives_are_refused(load):
    with pytest.raises(BadInput, match="expands to more than 100 MB"):
        load(gzip.compress(zipped(b"u,i,5\n" * 20_000_000)))
    with pytest.raises(BadInput, match="holds another zip"):
        load(zipped(zipped("user,item,rating\nu,i,5\n")))
    with pytest.raises(BadInput, match="with deflate: unpack it first"):
        load(zipped("user,item,rating\nu,i,5\n", zipfile.ZIP_BZIP2))


def test_every_encoding_of_text_is_read(load):
    texts = pa.array(["Warm tone", "Warm tubes"])
    for encoding in ("PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"):
        events, _ = load(parquet(texts, use_dictionary=False, column_encoding={"text": encoding}))
        assert [event.text for event in events] == texts.to_pylist()


def test_nested_and_empty_parquet_columns_are_read(load):
    rows = [{"reviewer": {"id": "u", "tags": ["a"]}, "item": "i", "rating": 5, "images": [{"url": "x"}]}]
    table = pa.Table.from_pylist(rows).append_column("text", pa.nulls(1, pa.string()))
    pq.write_table(table, file := io.BytesIO())
    assert load(file.getvalue())[0][0].user == "u"
