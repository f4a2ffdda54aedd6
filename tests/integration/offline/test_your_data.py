"""From files to a report."""

import re
import shlex
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from typer.testing import CliRunner

from deploy.demo.newsroom import Newsroom, write_records
from offline.cli import app
from tests.support.records import click_json

MANUAL = Path(__file__).parents[3] / "docs" / "your-data.md"


def offline(line, exits=0):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == exits, result.output
    return " ".join(result.output.split())


def test_the_manuals_commands_take_a_site_of_200_clicks_a_day_to_a_report(monkeypatch):
    monkeypatch.setenv("DATELINE_NETWORK__TEXT_ENCODER", "none")
    start, end = datetime(2026, 10, 26, tzinfo=UTC), datetime(2026, 11, 2, tzinfo=UTC)
    newsroom = Newsroom(start, end, readers=100)
    clicks = newsroom.clicks(start, end, sessions_an_hour=3)

    def local(time):
        return f"{time.astimezone(ZoneInfo('Europe/Oslo')):%d-%m-%Y %H:%M:%S}"

    views, articles, shown = (
        block.splitlines()[:1]
        for block in re.findall(r"```csv\n(.*?)```", MANUAL.read_text(), re.S)
    )
    for each in clicks:
        cells = each["user_id"], each["article_id"], local(each["timestamp"])
        views += [";".join([kind, *cells, each["location"]["city"]]) for kind in ("VIEW", "LIKE")]
        shown += [f"{each['user_id']},{each['timestamp'].isoformat()},a0|a1"]
    for each in newsroom.articles:
        cells = each["article_id"], each["title"], each["category"], local(each["published_at"])
        articles += [";".join(cells)]
    for name, lines in (("views", views), ("articles", articles), ("shown", shown)):
        Path(f"{name}.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")

    commands = re.findall(r"```sh\noffline (.*?)\n```", MANUAL.read_text(), re.S)
    *imports, evaluate = (offline(each.replace("\\\n", "")) for each in commands)
    assert f"{len(clicks):,} kept" in imports[0]
    assert f"{len(clicks):,} skipped" in imports[0]
    assert "100.0% with a place, 100.0% on a known article" in imports[1]
    assert "The next article was among Dateline's ten" in evaluate
    hit_rates = dict(re.findall(r"(new|popularity|against) (\d\.\d+)", evaluate))
    assert (
        float(hit_rates["new"]) > float(hit_rates["popularity"]) > float(hit_rates["against"]) == 0
    )
    assert "Your own recommender" in Path("report.html").read_text()
    assert not Path("home/models").exists()


def test_files_that_are_read_side_by_side_give_one_report(monkeypatch):
    monkeypatch.setattr("dateline.files.reading._WORTH_A_PROCESS", 1)
    for n in range(3):
        write_records(Path(f"{n}.jsonl"), [click_json("u", f"a{n}", n), {"user_id": f"bad{n}"}])
    report = offline("import ?.jsonl")
    assert "6 rows read 3 kept (3 clicks) 0 already there 3 refused" in report
    assert Path(re.search(r"rows are in (\S+)", report)[1]).read_text().count("bad") == 3
    Path("1.jsonl").write_bytes(b"\xff")
    assert "1.jsonl is not UTF-8" in offline("import ?.jsonl", 1)
