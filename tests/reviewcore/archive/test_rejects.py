"""The kept rejects' bounds, and the search for many erased users at once."""

import re

from hypothesis import example, given
from hypothesis import strategies as st

from reviewcore.archive import Archive
from reviewcore.contract.events import DeleteUser
from streams.admin.rejects import kept_notices
from tests.support.outgoing import STARTED, Entries

LETTERS = "ab1-. "


@given(
    st.sets(st.text(LETTERS, min_size=1, max_size=3), min_size=1, max_size=6),
    st.lists(st.text(LETTERS, min_size=1, max_size=8), min_size=1, max_size=20),
)
@example({"a", "-b", "1."}, ["ab", "a-b", "1 -b", "1.1", "1.", "b1."])
def test_a_reject_is_blanked_just_if_it_holds_an_erased_id_as_a_word(tmp_path_factory, users, texts):
    entry, archive = Entries(), Archive(tmp_path_factory.mktemp("archive"), durable=False)
    archive.append([entry(*map(str.encode, texts)), entry(*(DeleteUser(user, 1.0) for user in users))])
    archive.purge()
    word = re.compile(rf"(?<![ab1])({'|'.join(map(re.escape, users))})(?![ab1])")
    kept = [reject.original.decode() for reject in reversed(archive.rejects(len(texts)))]
    assert kept == ["" if word.search(text) else text for text in texts]


def test_old_rejects_go_and_the_others_keep_their_numbers(tmp_path):
    entry, archive = Entries(), Archive(tmp_path)
    for _ in range(3):
        archive.append([entry(b"a", b"b", b"c")])
    archive.kept_rejects.expire(STARTED + 4.5, 10**6)
    assert [notice.number for notice in kept_notices(archive, None)] == [5, 6, 7, 8, 9]
    assert [list(archive.kept_rejects.after(number, 2)) for number in (0, 5, 8, 9)] == [
        [5, 6],
        [6, 7],
        [9],
        [],
    ]
    archive.kept_rejects.expire(STARTED + 99, 10**6)
    assert archive.rejects(9) == list(kept_notices(archive, None)) == []
    archive.append([entry(b"d")])
    assert list(archive.kept_rejects.after(0, 9)) == [10]
