"""The same reviews, written in every form, read back equal."""

import csv
import gzip
import io
import json
import zipfile
from datetime import UTC, datetime

import mmh3
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from reviewcore.contract.events import Review

HEADER = ["Customer ID", "product_id", "STARS", "Review Title", "Review text", "Created at"]
AWKWARD = ["0439023483", "1e5", "NA", "null", "=1+1", "4,5", 'say "hi"', "a;b", "طيب", "😀", "1.0", "true"]
ids = st.sampled_from(AWKWARD) | st.text("ab01,;'\"|\\ é", min_size=1, max_size=6).filter(
    lambda s: s == s.strip()
)
texts = st.sampled_from(AWKWARD) | st.text("ab ,;\t\n'\"{}[]\\é\u2028", max_size=20)
stars = st.integers(2, 10).map(lambda halves: halves / 2)
times = st.integers(1_400_000_000, 1_400_000_002) | st.integers(10**9, 17 * 10**8)
reviews = st.lists(
    st.builds(Review, ids, ids, stars, texts, texts, times),
    min_size=1,
    max_size=8,
    unique_by=lambda review: (review.user, review.item),
)


def cells(review):
    return [review.user, review.item, review.rating, review.title, review.text, review.time]


def moment(review):
    return datetime.fromtimestamp(review.time, UTC)


def records(reviews, names=HEADER):
    return [dict(zip(names, cells(review), strict=True)) for review in reviews]


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def plain_csv(reviews, **dialect):
    return table([HEADER, *map(cells, reviews)], **dialect)


def european_csv(reviews):
    rows = [
        [r.user, r.item, str(r.rating).replace(".", ","), r.title, r.text, f"{moment(r):%d %b %Y %H:%M:%S}"]
        for r in reviews
    ]
    return "\ufeff" + table([["Reviews, exported"], [], HEADER, [""] * 6, *rows, []], delimiter=";")


def json_lines(reviews, names=HEADER, write=json.dumps):
    return "".join(write(record) + "\n" for record in records(reviews, names))


def parquet(reviews):
    columns = pa.Table.from_pylist(records(reviews))
    columns = columns.set_column(
        5, HEADER[5], pa.array(map(moment, reviews), pa.timestamp("ns", "Asia/Tokyo"))
    )
    pq.write_table(columns, file := io.BytesIO())
    return file.getvalue()


def workbook(reviews):
    options = {"strings_to_formulas": False, "in_memory": True, "default_date_format": "dd/mm/yy hh:mm"}
    with xlsxwriter.Workbook(file := io.BytesIO(), options) as book:
        book.add_worksheet("About").write(0, 0, "An export")
        sheet = book.add_worksheet("Reviews")
        sheet.write(0, 1, "All reviews")
        sheet.write_row(2, 1, HEADER)
        for number, review in enumerate(reviews, 3):
            for column, cell in enumerate(cells(review)[:5], 1):
                (sheet.write_string if isinstance(cell, str) else sheet.write_number)(number, column, cell)
            sheet.write_datetime(number, 6, moment(review).replace(tzinfo=None))
    return file.getvalue()


def zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/reviews", content)
        archive.writestr("__MACOSX/export/._reviews", "junk")
    return file.getvalue()


AMAZON = ["reviewerID", "asin", "overall", "summary", "reviewText", "unixReviewTime"]
FORMS = {
    "csv": plain_csv,
    "quoted csv": lambda reviews: plain_csv(reviews, quoting=csv.QUOTE_ALL, lineterminator="\n"),
    "tsv": lambda reviews: plain_csv(reviews, delimiter="\t"),
    "european csv": european_csv,
    "json lines": json_lines,
    "own events": lambda reviews: json_lines(reviews, ["user", "item", "rating", "title", "text", "time"]),
    "python literals": lambda reviews: json_lines(reviews, AMAZON, repr),
    "json array": lambda reviews: json.dumps(records(reviews), ensure_ascii=False),
    "wrapped array": lambda reviews: json.dumps({"total": 8, "reviews": records(reviews)}, indent=2),
    "indented objects": lambda reviews: json_lines(reviews, write=lambda row: json.dumps(row, indent=2)),
    "parquet": parquet,
    "gzipped parquet": lambda reviews: gzip.compress(parquet(reviews)),
    "xlsx": workbook,
    "zipped xlsx": lambda reviews: zipped(workbook(reviews)),
    "gzip": lambda reviews: gzip.compress(json_lines(reviews).encode()),
    "zip": lambda reviews: zipped(plain_csv(reviews)),
}


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(reviews)
def test_every_form_reads_back_equal(load, form, reviews):
    events, summary = load(FORMS[form](reviews))
    assert events == sorted(reviews, key=lambda r: (r.time, mmh3.hash(f"{r.user}\t{r.item}", signed=False)))
    assert (summary.read, summary.new) == (len(reviews), len(reviews))
