"""The commands as a person at a terminal meets them."""

import os
import pty
import sys
from contextlib import suppress

from tests.support.records import at, click_json


def on_a_terminal(site, *command, typed=b""):
    ours, theirs = pty.openpty()
    line = sys.executable, "-m", "streams", *command
    process = site.launch(line, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    os.write(ours, typed)
    shown = b""
    with suppress(OSError):  # As the command ends.
        while some := os.read(ours, 4096):
            shown += some
    os.close(ours)
    return process.wait(), shown.decode()


def test_a_doubtful_withdrawal_is_asked_about_and_lists_show_their_headlines(site):
    story = {"article_id": "storm", "title": "Storm \x1b[2Jcloses the pass", "published_at": at(0)}
    site.announce([story])
    code, shown = on_a_terminal(site, "withdraw", "strom", typed=b"n\n")
    assert (code, "closes the pass" in shown, site.read(site.topics.control)) == (1, True, [])
    assert on_a_terminal(site, "withdraw", "strom", typed=b"y\n")[0] == 0
    assert {each["article_id"] for each in site.messages(site.topics.control)} == {"strom"}

    site.worker()
    site.ask(click_json("ada", "front", 1))
    code, shown = on_a_terminal(site, "tail", "--count=1")
    assert (code, "closes the pass  (new)" in shown, "\x1b[2J" in shown) == (0, True, False)
