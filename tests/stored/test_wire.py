"""What format 1 wrote must open in every later release. Never change these bytes."""

import pytest

from dateline.errors import NewerFormatError
from dateline.records.events import Click, Place
from model import wire
from model.state.readers import Reader

CLICK = "0199a175a161a165050593a24e4fa0a0c30709"
READER = "01000000000000000595919305050191a1619105c4082c3478ef4b0ab93b810709"
EVENTS = "01919c0709cf2c3478ef4b0ab93bcf658417565e919a600593a24e4fa0a0"
EVENTS += "c39091a161900000"


def test_format_1_opens():
    click, reader = Click("u", "a", "e", 5, 5, Place("NO"), route=7, offset=9), Reader()
    event, _ = reader.read(click, gap=10, memory=10)
    assert wire.unpack_click(bytes.fromhex(CLICK)) == click
    reader.first_offsets, reader.place = {}, Place()  # It did not keep those.
    assert wire.unpack_reader(bytes.fromhex(READER)) == reader
    assert wire.last_click(bytes.fromhex(READER)) == 5
    assert wire.unpack_events(bytes.fromhex(EVENTS)) == [event.shared()]


def test_a_newer_format_is_refused():
    with pytest.raises(NewerFormatError, match="format 2"):
        wire.unpack_reader(b"\x02" + bytes.fromhex(READER)[1:])
