"""A Faust agent as its tutorial would have it: one RocksDB table of sessions, and no model."""

import sys
from collections.abc import AsyncIterable
from typing import Any

import faust

broker, folder = sys.argv[1:]
app = faust.App(
    "tutorial",
    broker=f"kafka://{broker}",
    store="rocksdb://",
    datadir=folder,
    topic_partitions=4,
    web_enabled=False,
)
clicks, recommendations = app.topic("clicks", key_serializer="raw"), app.topic("recommendations")
sessions = app.Table("sessions", default=list, options={"driver": "rocksdict"})


@app.agent(clicks)
async def recommend(stream: AsyncIterable[Any]) -> None:
    async for click in stream:
        user_id = click["user_id"]
        sessions[user_id] = session = [*sessions[user_id], click["article_id"]][-20:]
        answer = {"event_id": click["event_id"], "session_length": len(session), "items": []}
        await recommendations.send(key=user_id, value=answer)


sys.argv[1:] = ["worker"]
app.main()
