"""The same on Quix Streams, which runs in an environment of its own."""

import sys
from typing import Any

from quixstreams import Application, State


def recommend(click: dict[str, Any], state: State) -> dict[str, Any]:
    session = [*state.get("session", []), click["article_id"]][-20:]
    state.set("session", session)
    return {"event_id": click["event_id"], "session_length": len(session), "items": []}


broker, folder = sys.argv[1:]
app = Application(
    broker, consumer_group="quix", auto_offset_reset="earliest", state_dir=folder, loglevel="ERROR"
)
app.dataframe(app.topic("clicks")).apply(recommend, stateful=True).to_topic(
    app.topic("recommendations")
)
app.run()
