import pytest
from hypothesis import given
from hypothesis import strategies as st

from features.text.markup import plain
from features.text.scanner import LONGEST_SENTENCE
from features.text.tokens import scan, words

PIECES = [*"ab.!:)-<>/&#;x3 \n'و", "ال", "<br>", "&amp;", "&#39;", "😀", "好", "\ud800", "\0", "\U0010ffff"]
ODD_TEXT = st.lists(st.sampled_from(PIECES) | st.characters(), max_size=40).map("".join)


def sentences(text):
    return [text[start:end] for start, end in scan([text]).spans]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don't DON’T don&#39;t don&#x27;t", "dont dont dont dont"),
        ("Café caf&eacute; cafe\u0301 ＣＡＦＥ", "cafe cafe cafe cafe"),
        ('<a href="x">sooo</a> good<br/>amp &amp; AT&T', "so good amp at t"),
        ("a<b but 1000 > 3", "a b but 1000 3"),
        ("nice👍🏽👍 :) :-(", "nice 👍 👍 🙂 😞"),
        ("很好 Отлично अच्छा", "很 好 отлично अच्छा"),
        ("المَطْعَمُ والخدمة بالمطعم للأطفال", "مطعم خدمه مطعم اطفال"),
        ("جمييييل جـــميل إلى ٣ أشهر 20 wifi", "جميل جميل الي اشهر wifi"),
    ],
)
def test_words_are_normalised(text, expected):
    assert words(text) == expected.split()


@pytest.mark.parametrize(
    "expected",
    [
        ["It is affordable.", "I like it!!", "Why?"],
        ["Mr. Lee paid 3.50 in the U.S. for it.", "Good"],
        ["😀 Fine (really.)", "هل هو جيد؟", "نعم"],
    ],
)
def test_glued_sentences_are_split(expected):
    assert sentences("".join(expected)) == expected


def test_line_breaks_and_block_tags_end_sentences():
    assert sentences("Title\r\none<br />two <b>words</b>") == ["Title", "one", "two <b>words"]


def test_text_without_punctuation_is_cut():
    assert [len(part.split()) for part in sentences("word " * 100)] == [LONGEST_SENTENCE, LONGEST_SENTENCE, 4]


def test_inflections_share_a_stem():
    assert len(set(scan(["string strings string's"]).stems)) == 1
    assert len(set(scan(["الأسعار وأسعارهم اسعاره"]).stems)) == 1
    assert len(set(scan(["bass bas"]).stems)) == 2


def test_hashes_never_change():
    # Items' stored keywords rest on them. This is 32-bit FNV-1a with the lowest bit set.
    assert scan(["foobar"]).hashes.tolist() == [0xBF9CF968 | 1]


@given(st.lists(ODD_TEXT, max_size=4))
def test_any_text_scans_alike_alone_and_in_a_batch(documents):
    together = scan(documents)
    assert together.words() == [word for document in documents for word in words(document)]
    assert len(together.words()) == len(together.hashes)
    for at, document in enumerate(documents):
        spans = together.spans[together.first_sentences[at] : together.first_sentences[at + 1]]
        edges = [0, *spans.ravel().tolist(), len(document)]
        assert edges == sorted(edges)
        assert spans.tolist() == scan([document]).spans.tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Tom &amp; Jerry<br />for <b>ever</b>", "Tom & Jerry for ever"),
        ('<span class="a-size-medium a-color-secondary"', ""),
        (' Magazines" />', "Magazines"),
        ("a<b and c>d, 3 < 4, <3 R&D ?x=1&copy=2", "a<b and c>d, 3 < 4, <3 R&D ?x=1&copy=2"),
    ],
)
def test_plain(text, expected):
    assert plain(text) == expected
