"""Each way of saving a file gives the clean file's records, or a message that names the cause."""

import csv
import gzip
import io
import json
import lzma
import zipfile
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dateline.errors import DatelineError
from dateline.files.formats import Format
from dateline.files.import_report import ImportReport
from dateline.files.reading import read_records
from dateline.records.decoding import decode_article, decode_click
from dateline.records.events import Impression, Place
from dateline.settings import LayoutSettings

HEADER = "user_id,article_id,timestamp,city,country\n"
ROWS = "007,a1,2021-01-29T07:01:00Z,Nan,NA\n-3499919498720038879,ø 😀,2021-02-01T19:30:00Z,,\n"
CLEAN = HEADER + ROWS
MESSAGES = [
    {"user_id": user, "article_id": article, "timestamp": time, "location": place}
    for user, article, time, place in (
        ("007", "a1", "2021-01-29T07:01:00Z", {"city": "Nan", "country": "NA"}),
        (-3499919498720038879, "ø 😀", "2021-02-01T19:30:00Z", {}),
    )
]
CLICKS = list(map(decode_click, MESSAGES))
LINES = "".join(json.dumps(message) + "\n" for message in MESSAGES)


def read(content, name="c.csv", kind=Format.CLICKS, **options):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    (kept := Path("refused.log")).write_text("")
    records = list(read_records([Path(name)], kind, LayoutSettings(**options), ImportReport(kept)))
    refused = map(json.loads, kept.read_bytes().splitlines())
    return records, [(row["line"], row["reason"]) for row in refused]


def dated(first, second):
    return CLEAN.replace("2021-01-29T07:01:00Z", first).replace("2021-02-01T19:30:00Z", second)


def zipped(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def parquet(**changes):
    columns = {
        "User ID": ["007", "-3499919498720038879"],
        "article_id": ["a1", "ø 😀"],
        "timestamp": [datetime(2021, 1, 29, 7, 1), datetime(2021, 2, 1, 19, 30)],
        "location": [{"city": "Nan", "country": "NA"}, None],
    }
    pl.DataFrame(columns | changes).write_parquet(content := io.BytesIO())
    return content.getvalue()


SAVED = {
    "clean.csv": CLEAN,
    "semicolons.csv": CLEAN.replace(",", ";"),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "tabs.txt": CLEAN.replace(",", "\t"),
    "bars.csv": CLEAN.replace(",", "|"),
    "bom and crlf.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "no last newline.csv": CLEAN.strip(),
    "empty rows.csv": "\n" + CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "title.csv": "Clicks, last week; all sites\n\n" + CLEAN,
    "sep.csv": "sep=;\n" + CLEAN.replace(",", ";"),
    "case.csv": "User ID,articleId,TIMESTAMP,Location.City,Country\n" + ROWS,
    "padded.csv": CLEAN.replace(",", " , "),
    "quoted.csv": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "index and spare columns.csv": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "joined exports.csv": HEADER + ROWS.replace("NA\n", f"NA\n\ufeff{HEADER}"),
    "from r.csv": "event_id,lat," + HEADER + "".join(f"NA,NaN,{r}\n" for r in ROWS.splitlines()),
    "nulls.csv": CLEAN.replace("Z,,", "Z,NULL,\\N"),
    "day first.csv": dated("29-01-2021 07:01", "01-02-2021 19:30"),
    "dots.csv": dated("29.1.2021 7:01:00", "1.2.2021 19:30:00"),
    "american.csv": dated("1/29/2021 7:01 AM", "2/1/2021 7:30 PM"),
    "bigquery.csv": dated("2021-01-29 07:01:00 UTC", "2021-02-01 19:30:00.000000 UTC"),
    "unix.csv": dated("1611903660", "1612207800000000000"),
    "packed.CSV.GZ": gzip.compress(CLEAN.encode()),
    "packed.zip": zipped(**{"x/c.csv": CLEAN, "__MACOSX/x/._c.csv": "\0", "README": "Hello"}),
    "lines.jsonl": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "lines.log": LINES,
    "array.json": json.dumps(MESSAGES, indent=2),
    "run together.json": LINES.replace("\n", ""),
    "indented.json": "".join(json.dumps(each, indent=1) for each in MESSAGES),
    "wrapped.json": json.dumps({"page": 1, "data": {"n": 2, "rows": MESSAGES}}, indent=1),
    "batches.jsonl": "\n".join(json.dumps({"batch": [each]}) for each in MESSAGES),
    "loose names.jsonl": LINES.replace("user_id", "userId").replace("timestamp", "Timestamp"),
    "packed.csv.xz": lzma.compress(CLEAN.encode()),
    "escapes.csv": "title,"
    + HEADER
    + "".join(f'"\\"So\\", C:\\x",{r}\n' for r in ROWS.splitlines()),
    "backslashes.tsv": (
        "path," + HEADER + "".join(f"C:\\,{r}\n" for r in ROWS.splitlines())
    ).replace(",", "\t"),
    "typed.parquet": parquet(),
    "in a.zip": zipped(**{"c.parquet": parquet()}),
}


@pytest.mark.parametrize("name", SAVED)
def test_clicks_as_people_save_them(name):
    assert read(SAVED[name], name) == (CLICKS, [])


MISSAVED = {
    "windows.csv": (CLEAN.replace("😀", "").encode("cp1252"), "Save it as UTF-8"),
    "unicode.csv": (CLEAN.encode("utf-16"), "Save it as UTF-8"),
    "no bom.csv": (HEADER.encode("utf-16-le"), "Save it as UTF-8"),
    "ambiguous.csv": (dated("02-01-2021 07:01", "03-01-2021 07:01"), "month comes first.*--time-f"),
    "mixed.csv": (dated("29/01/2021", "01/30/2021") + "u,a,01/02/2021,,", "line 2 has the day f"),
    "other names.csv": ("Export\nperson,article_id,timestamp\n", "--map user_id=.*: person, art"),
    "no header.csv": (ROWS, "no column user_id"),
    "twice.csv": (CLEAN.replace("city", "user_id"), "more than one column user_id"),
    "open quote.csv": (CLEAN.replace("a1", '"a1'), "line 2: .*quotation mark"),
    "cut short.csv.gz": (gzip.compress(CLEAN.encode())[:-12], "cannot be read"),
    "not a.zip": (CLEAN, "cannot be read"),
    "not a.parquet": (CLEAN, "cannot be read"),
    "cut short.json": (json.dumps(MESSAGES)[:-9], "cannot be read"),
    "book.ods": (zipped(), "Save its sheet as CSV"),
    "nothing*.csv": (None, "does not exist"),
}


@pytest.mark.parametrize("name", MISSAVED)
def test_a_file_that_cannot_be_read_safely_is_refused_with_its_cause(name):
    content, cause = MISSAVED[name]
    with pytest.raises(DatelineError, match=cause):
        read(content, name)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1.2E+18,a,1611903660,,", "spreadsheet has turned user_id"),
        ('u,"1,2e+18",1611903660,,', "spreadsheet has turned article_id"),
        ("u,12.0,1611903660,,", "spreadsheet has turned article_id"),
        ("NULL,a,1611903660,,", "user_id is missing"),
        ("u,a,44225.29,,", "spreadsheet's day number"),
        ("u,a,1.6119E+12,,", "timestamp is neither"),
        ("u,a,31-02-2021 07:01,,", "timestamp is neither"),
        ("Total,2", "2 cells"),
        ("u,a,1611903660,Paris, Texas,US", "6 cells"),
    ],
)
def test_a_bad_row_is_refused_by_its_line_and_the_others_are_kept(row, cause):
    clicks, [(line, reason)] = read(f"Title\n{CLEAN}\n{row}\n")
    assert (clicks, line) == (CLICKS, 6)
    assert cause in reason


def test_long_ids_in_parquet_survive_as_decimals_and_are_refused_as_floats():
    ids = [Decimal("12345678901234567890123"), Decimal(17)]
    clicks, _ = read(parquet(article_id=ids), "c.parquet")
    assert [click.article_id for click in clicks] == list(map(str, ids))
    clicks, refused = read(parquet(article_id=[1.2e18, 17.0]), "c.parquet")
    assert (clicks, "lost digits" in refused[0][1]) == ([], True)


@given(st.lists(st.text(min_size=1, max_size=8).map("x{}".format), min_size=1, max_size=5))
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_any_id_comes_back_as_it_went_in(ids):
    ids = [*(each.replace("\0", "") for each in ids), " https://x.no/a?b=1,2 ", "None", "nan"]
    csv.writer(table := io.StringIO()).writerows(
        [("user_id", "article_id", "timestamp"), *((each, each, 5) for each in ids)]
    )
    assert [click.article_id for click in read(table.getvalue())[0]] == ids


@given(st.text(',;\t"\r\n{}[]:0-u ', max_size=40), st.sampled_from(["", HEADER]))
@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_no_file_crashes_the_reader(text, header):
    try:
        clicks, _ = read(header + text, "c.txt")
    except DatelineError as error:
        assert "c.txt" in str(error)
    else:
        assert all(click.user_id and click.article_id for click in clicks)


def test_folders_and_globs_take_each_file_once():
    Path("logs/deep").mkdir(parents=True)
    for name, row in zip(("logs/1.csv", "logs/deep/2.csv"), ROWS.splitlines(), strict=True):
        Path(name).write_text(HEADER + row)
    Path("logs/.1.csv").write_text("\0")
    paths = [Path("logs/**/?.csv"), Path("logs")]
    assert list(read_records(paths, Format.CLICKS, LayoutSettings(), ImportReport())) == CLICKS


def test_columns_are_mapped_filtered_and_dated_as_told():
    table = "type;personId;cookie;contentId;when;geo_city;land\n"
    table += "VIEW;007;c1;a1;29/01/21 08:01;Nan;NA\nLIKE;u;;a;;;\n"
    table += "view;;-3499919498720038879;ø 😀;01/02/21 20:30;;\n"
    names = {"user_id": ["personId", "cookie"], "article_id": "contentId", "timestamp": "when"}
    options = {"map": names | {"location.city": "geo_city", "location.country": "land"}}
    options |= {"timezone": "Europe/Oslo", "time_format": "%d/%m/%y %H:%M"}
    assert read(table, where={"type": "VIEW"}, **options) == (CLICKS, [])
    with pytest.raises(DatelineError, match="no column kind for --where"):
        read(table, where={"kind": "VIEW"}, **options)
    with pytest.raises(DatelineError, match="user cannot be mapped: the fields are user_id"):
        read(table, map={"user": "personId"})


def test_a_table_with_no_header_is_given_its_columns():
    columns = HEADER.strip().split(",")
    assert read(ROWS, columns=columns) == read(CLEAN, columns=columns) == (CLICKS, [])
    with pytest.raises(DatelineError, match="takes no --columns"):
        read(LINES, "c.jsonl", columns=columns)


def test_a_mapping_reaches_into_a_cell_and_joins_no_missing_part():
    table = 'a;b;timestamp;props\n1;2;5;"{""ids"": [""x""]}"\n1;;5;"{""ids"": [""x""]}"\n'
    mapping = {"user_id": "join('-', [a, b])", "article_id": "props.ids.0"}
    [click], refused = read(table, map=mapping)
    assert (click.user_id, click.article_id) == ("1-2", "x")
    assert refused == [(3, "user_id is missing or empty")]
    with pytest.raises(DatelineError, match=r"no record has props\.id,"):
        read(table, map=mapping | {"article_id": "props.id"})


def test_cells_that_are_not_text():
    table = "user_id;article_id;timestamp;consent;lat;lon\nu;a;5;FALSE;63,43;10,39\nu;a;5;hm;;\n"
    [click], [(_, reason)] = read(table)
    assert (click.consent, click.place.city, "consent" in reason) == (False, "Trondheim", True)


@pytest.mark.parametrize(
    "tags", ["paid|site:a", "\"['paid', 'site:a']\"", '"[""paid"",""site:a""]"']
)
def test_articles_as_people_save_them(tags):
    table = "Article ID,Title,Text,Published At,Tags,Vector\r\n"
    table += f'17,"Say ""hei"", Ola","<p>One</p>\r\n<p>two</p>",29.01.2021 07:01,{tags},3 4\r\n'
    message = {"article_id": 17, "title": 'Say "hei", Ola', "text": "One two", "vector": [3, 4]}
    message |= {"published_at": "2021-01-29T07:01:00Z", "tags": ["paid", "site:a"]}
    assert read(table, kind=Format.ARTICLES) == ([decode_article(message)], [])
    with pytest.raises(DatelineError, match="--format articles"):
        read(table)
    with pytest.raises(DatelineError, match="holds clicks"):
        read(CLEAN, kind=Format.ARTICLES)


def test_globo_with_its_metadata_and_embeddings():
    Path("g/clicks").mkdir(parents=True)
    header = "user_id,session_id,click_article_id,click_timestamp,click_country,click_region\n"
    Path("g/clicks/clicks_hour_000.csv").write_text(header + "1,9,2,1611903660000,1,20\n")
    Path("g/clicks/clicks_hour_001.csv").write_text(header)
    Path("g/articles_metadata.csv").write_text("article_id,category_id,created_at_ts\n2,3,9000\n")
    Path("g/categories.csv").write_text("article_id,category\n2,3\n")
    np.save("g/articles_embeddings.npy", np.array([[1, 0], [1, 0], [3, 4.0]]))
    [click, article], _ = read(None, "g", Format.GLOBO)
    assert (click.article_id, click.time, click.place) == ("2", CLICKS[0].time, Place("1", "20"))
    message = {"article_id": 2, "category": 3, "published_at": 9000, "vector": [3, 4]}
    assert article == decode_article(message)


def test_adressas_day_files():
    def topic(item, group, weight):
        return {"item": item, "groups": [{"count": 1, "group": group, "weight": weight}]}

    front = {"userId": "cx:1", "eventId": 1, "time": 1611903660, "city": "voss", "country": "no"}
    view = front | {"id": "f0", "title": "Ras", "category1": "nyheter|voss", "author": ["a", "b"]}
    view["profile"] = [topic("voss", "location", 0.5), topic("bergen", "location", 0.9)]
    view["profile"] += [topic("kari nordmann", "person", 1), topic("ras", "concept", 1)]
    lines = "\n".join(map(json.dumps, [front, view, view | {"eventId": 2}]))
    [article, *clicks], refused = read(lines, "20210129", Format.ADRESSA)
    assert (article.places, article.entities) == (("bergen", "voss"), ("kari nordmann",))
    assert [(c.event_id, c.place) for c in clicks] == [(n, Place("no", "", "voss")) for n in "12"]
    assert refused == []


def test_minds_news_and_behaviors():
    Path("m").mkdir()
    entity = json.dumps([{"Label": "Oslo", "WikidataId": "Q585"}])
    Path("m/news.tsv").write_text(f'N1\tnews\tworld\t"Odd" quote\t\thttp://x\t{entity}\t\n')
    rows = "1\tU1\t1/2/2021 7:30:00 PM\tN8 N9\tN1-1 N2-0\n2\tU1\t1/2/2021 7:30:00 PM\t\tN1 N2\n"
    Path("m/behaviors.tsv").write_text(rows)
    [impression, click, article], [(line, _)] = read(None, "m", Format.MIND)
    time = decode_click(MESSAGES[0] | {"timestamp": "2021-01-02T19:30"}).time
    assert impression == Impression("U1", "1", time, ("N8", "N9"), ("N1", "N2"), ("N1",))
    assert (click.article_id, click.time, line) == ("N1", time, 2)
    assert (article.title, article.category) == ('"Odd" quote', "news/world")
    assert article.entities == ("Q585",)


@pytest.mark.parametrize("name", ["c.csv.gz", "c.jsonl.gz"])
def test_a_line_without_end_is_refused_before_it_fills_the_memory(name):
    four_gigabytes = gzip.compress(b"x" * 10**7) * 400
    with pytest.raises(DatelineError, match="line 1: it has over 16,000,000 characters"):
        read(four_gigabytes, name)


def test_a_small_file_cannot_fill_the_disk_with_refused_rows():
    lines = gzip.compress(b"x" * 2 * 10**6 + b"\n") + gzip.compress(b"y" * 50_000 + b"\n") * 1000
    _, refused = read(lines, "c.jsonl.gz")
    assert refused[0] == (1, "the record is over 1,000,000 bytes")
    assert Path("refused.log").stat().st_size < 6_000_000


@pytest.mark.parametrize(
    ("name", "content", "mapping"),
    [
        ("c.csv", "user_id,article_id,timestamp,context.device\nu,a,1700000000,phone", {}),
        (
            "c.csv",
            'user_id,article_id,timestamp,context\nu,a,1700000000,"{""device"": ""phone""}"',
            {},
        ),
        (
            "c.csv",
            "user_id,article_id,timestamp,kind\nu,a,1700000000,phone",
            {"context.device": "kind"},
        ),
        (
            "c.jsonl",
            '{"user_id": "u", "article_id": "a", "timestamp": 1700000000, '
            '"context": {"ip": "192.0.2.1", "device": {"type": "phone"}}}',
            {"context.device": "context.device.type"},
        ),
    ],
)
def test_a_clicks_context_in_each_layout(name, content, mapping):
    [click], _ = read(content, name, map=mapping)
    assert click.context == (("device", "phone"),)
