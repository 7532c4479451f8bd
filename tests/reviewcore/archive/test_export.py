from reviewcore.archive import Archive
from reviewcore.contract.events import Identify, View
from reviewcore.formats.facts import Kind
from tests.support import outgoing


def test_an_export_has_the_behaviour_of_the_users_visitors_and_nothing_else_of_theirs(tmp_path, monkeypatch):
    monkeypatch.setitem(outgoing.KINDS, Identify, Kind.IDENTIFY)
    events = [View("cookie", "amp", 1.0), View("stranger", "amp", 2.0), outgoing.review("cookie")]
    events += [Identify("ann", "cookie", 3.0), Identify("bob", "cookie", 4.0), outgoing.review("ann")]
    archive = Archive(tmp_path)
    archive.append([outgoing.Entries()(*events)])
    exported = [(event["type"], event["user"]) for event in archive.export_user("ann")]
    assert exported == [("view", "cookie"), ("identify", "ann"), ("review", "ann")]
