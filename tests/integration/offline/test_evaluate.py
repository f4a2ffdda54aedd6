import json
from datetime import timedelta

from tests.support.forking import Deployment
from tests.support.records import MONDAY


def test_the_model_beats_the_baselines_on_a_day_it_has_not_seen_and_refuses_others(
    trained, tmp_path
):
    with Deployment(tmp_path, home=trained) as dateline:
        seen, unseen = (f"--day={MONDAY + timedelta(days=n):%F}" for n in (1, 2))
        assert "Add --train" in dateline.run("offline", "evaluate", seen, exits=(2,)).stderr
        rankers = json.loads(dateline.run("offline", "evaluate", unseen, "--json").stdout)[
            "rankers"
        ]
    current = rankers.pop("current")
    assert {"hr@10", "ndcg@10", "auc"} <= current.keys()
    assert all(current["ndcg@10"] > 1.05 * other["ndcg@10"] for other in rankers.values())
    assert rankers.keys() == {
        "popularity",
        "sequential-rules",
        "item-knn",
        "v-sknn",
        "wide-rules",
        "gru4rec",
    }
    assert all(other["ndcg@10"] > 0.2 for other in rankers.values())  # A shuffle scores 0.1.
