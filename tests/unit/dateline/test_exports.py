"""Small files in the layouts that real tools write. All their values are invented."""

import random
from contextlib import suppress
from pathlib import Path

import msgspec
import polars as pl
import pytest

from dateline.errors import DatelineError
from dateline.files.formats import Format
from dateline.files.import_report import ImportReport
from dateline.files.reading import read_records
from dateline.records.times import to_datetime
from dateline.records.topics import TopicDecoder
from dateline.settings import LayoutSettings
from model.settings import load_settings
from tests.support.records import on_topic

MATOMO = {
    "user_id": "visitorId",
    "url": "actionDetails_0_url",
    "timestamp": "actionDetails_0_timestamp",
}
ADOBE = {
    "user_id": "join('-', [post_visid_high, post_visid_low])",
    "article_id": "post_evar1",
    "timestamp": "hit_time_gmt",
}
FOLDER = Path(__file__).parent / "exports"


def read(name, kind="clicks", report=None, **options):
    report, layout = report or ImportReport(), LayoutSettings(**options)
    records = list(read_records([FOLDER / name], Format(kind), layout, report))
    assert list(report.refusals()) == []
    return records


def users(click):
    return click.user_id


def towns(click):
    return click.place.city


def articles(record):
    return record.article_id


@pytest.mark.parametrize(
    ("name", "options", "part", "expected"),
    [
        (
            "dotted-time.csv",
            {},
            lambda c: f"{to_datetime(c.time):%T}",
            ["09:05:00", "09:55:00", "14:30:00"],
        ),
        (
            "location-column.csv",
            {"map": {"location.city": "geo_city"}},
            towns,
            ["Trondheim", "Bergen"],
        ),
        ("flat-city.jsonl", {}, towns, ["Trondheim", "", "Bergen"]),
        (
            "null-user.csv",
            {"map": {"user_id": ["userId", "anonymousId"]}},
            users,
            ["anon1", "anon2", "anon3"],
        ),
        (
            "numpy-lists.csv",
            {"kind": "articles"},
            lambda a: a.tags + a.places,
            [("paid", "local", "Oslo", "Bergen"), ("free",)],
        ),
        ("never-expires.csv", {"kind": "articles"}, lambda a: a.expires_at, [None] * 4),
        ("tsv-open-quote.tsv", {}, users, ["u1", "u2", "u3", "u4", "u5"]),
        (
            "numbered-files",
            {"kind": "articles"},
            lambda a: a.title,
            ["First wording", "Corrected wording"],
        ),
        (
            "hive",
            {"where": {"event_type": "view"}},
            lambda c: (c.user_id, c.place.country),
            [("u1", "NO")],
        ),
        (
            "wordpress.json",
            {"kind": "wordpress"},
            lambda a: (a.article_id, a.category, a.text),
            [("17", "4", "The road is shut.")],
        ),
        ("ga4-event-params.json", {"kind": "ga4"}, articles, ["a1", "a2"]),
        ("wrapped-array.json", {"map": {"timestamp": "time"}}, users, ["cx:1", "cx:1"]),
        (
            "tsv-quoted-headline.tsv",
            {"kind": "snowplow"},
            articles,
            ["/a1", "/a2", "/a3"],
        ),
        (
            "snowplow-no-header.tsv",
            {"kind": "snowplow"},
            users,
            ["d1", "d1"],
        ),
        ("adobe-two-part-id.tsv", {"map": ADOBE}, users, ["111-222", "111-333"]),
        ("ga4-event-params.json", {"kind": "ga4"}, towns, ["Trondheim", ""]),
        (
            "wordpress.json",
            {
                "kind": "articles",
                "map": {"article_id": "id", "title": "title.rendered", "category": "categories.0"},
            },
            lambda a: (a.article_id, a.category),
            [("17", "4")],
        ),
        ("lat-as-text.jsonl", {}, towns, ["Oslo"]),
        ("binary-ids.parquet", {}, users, ["u1", "u2"]),
        ("segment-folder", {"kind": "segment"}, users, ["anon1", "u2"]),
        ("excel-1252.csv", {"encoding": "cp1252"}, towns, ["Tromsø"]),
        ("matomo-utf16.csv", {"encoding": "utf-16", "map": MATOMO}, users, ["ab12"]),
        ("workbook.xlsx", {"where": {"user_id": ["u1", "u3"]}}, articles, ["17", "19"]),
        ("rss.xml", {"kind": "articles"}, articles, ["a1"]),
    ],
)
def test_each_gives_its_right_result(name, options, part, expected):
    assert list(map(part, read(name, **options))) == expected


def test_what_is_not_used_is_named():
    assert len(read("mixed-folder", report=(report := ImportReport()))) == 3
    assert report.passed_over == [FOLDER / "mixed-folder" / "day4.txt"]
    with pytest.raises(DatelineError, match=r"privacy\.analytics_consent"):
        read("map-path-absent.jsonl", map={"consent": "privacy.analytics_consent"})
    for name in ("excel-1252.csv", "matomo-utf16.csv"):
        with pytest.raises(DatelineError, match="--encoding"):
            read(name)


def test_on_a_topic_a_mistyped_consent_path_is_no_consent_and_is_logged(caplog):
    decoder = TopicDecoder(load_settings(clicks={"map": {"consent": "privacy.analytics_consent"}}))
    record = on_topic((FOLDER / "map-path-absent.jsonl").read_bytes())
    assert not any(decoder.click(record, 0).consent for _ in range(100))
    assert "privacy.analytics_consent" in caplog.text


def test_snowplows_rows_and_a_change_data_capture_tombstone_on_topics():
    decoder = TopicDecoder(load_settings(clicks={"format": "snowplow"}))
    click = decoder.click(
        on_topic((FOLDER / "snowplow-no-header.tsv").read_bytes().splitlines()[0]), 0
    )
    assert (click.user_id, click.event_id, click.place.city) == ("d1", "e1", "Trondheim")
    for key in ({"id": 18}, {"schema": {}, "payload": {"id": 18}}):
        removed = decoder.article(on_topic(None, msgspec.json.encode(key)), "topic")
        assert (removed.article_id, removed.withdrawn) == ("18", True)


def test_ga4_as_parquet_is_ga4_as_json(tmp_path):
    pl.read_ndjson(FOLDER / "ga4-event-params.json").write_parquet(path := tmp_path / "e.parquet")
    assert read(path, "ga4") == read("ga4-event-params.json", "ga4")


def test_a_mapping_has_to_match_in_some_file_and_not_in_each(tmp_path):
    click = '{"user_id": "u", "article_id": "a", "timestamp": 5%s}'
    (tmp_path / "1.json").write_text(click % "")
    (tmp_path / "2.json").write_text(click % ', "geo": {"town": "Voss"}')
    assert list(map(towns, read(tmp_path, map={"location.city": "geo.town"}))) == ["", "Voss"]


@pytest.mark.parametrize("seed", range(4))
def test_no_damage_to_an_export_crashes_a_reader(seed, tmp_path):
    chance = random.Random(seed)
    pieces = [
        b"",
        *(bytes([each]) for each in b'"\\\t,;\n\r{}[]:.-0\0\xff'),
        b"null",
        b"1e999",
        b"[{",
    ]
    layouts = [("clicks", {}), ("clicks", {"map": ADOBE}), ("clicks", {"columns": ["a", "b"]})]
    layouts += [(kind, {}) for kind in ("articles", "ga4", "snowplow", "segment", "wordpress")]
    kept = 0
    for source in sorted(each for each in FOLDER.rglob("*.*") if each.is_file()):
        for kind, options in layouts:
            content = bytearray(source.read_bytes())
            for _ in range(chance.randint(1, 3)):
                at = chance.randrange(len(content))
                content[at : at + chance.randint(0, 3)] = chance.choice(pieces)
            (path := tmp_path / source.name).write_bytes(content)
            with suppress(DatelineError):
                layout, report = LayoutSettings(**options), ImportReport(tmp_path / "refused")
                kept += len(list(read_records([path], Format(kind), layout, report)))
    assert kept
