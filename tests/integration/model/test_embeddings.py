import pytest
import torch

from dateline.records.events import Place
from model.knowledge import embeddings
from model.knowledge.graph import build_graph, place_vectors
from model.places.locations import country_id, locate
from model.settings import load_settings

ROROS, TRONDHEIM, BERGEN, VILLAGE = (
    Place("NO", region, town)
    for region, town in (
        ("", "Røros"),
        ("", "Trondheim"),
        ("", "Bergen"),
        ("Trøndelag", "Småbygda"),
    )
)


@pytest.mark.parametrize("kind", embeddings.EMBEDDINGS)
def test_each_embedding_predicts_links_it_has_not_seen(kind):
    """Sixty people in six towns. Each knows their neighbours, which tells where they live."""
    lives = torch.tensor([[person, 0, 60 + person % 6] for person in range(60)])
    knows = torch.tensor(
        [[a, 1, b] for a in range(60) for b in range(60) if a != b and a % 6 == b % 6]
    )
    model = embeddings.train(kind, torch.cat([lives[6:], knows]), width=16, epochs=60)
    ranks = embeddings.filtered_ranks(model, lives[:6], torch.cat([lives, knows]))
    assert (1 / ranks).mean() > 0.5  # By chance it is 0.07.


def test_the_default_graph_and_its_vectors_which_are_kept_until_it_changes(tmp_path, monkeypatch):
    settings, home = load_settings(), country_id("NO")
    roros, trondheim, bergen, village = (
        locate(each, home) for each in (ROROS, TRONDHEIM, BERGEN, VILLAGE)
    )
    triples, labels = build_graph(settings, [roros, village], [], [], home)
    assert (labels[village[2]], "located in", labels[roros[1]]) in triples
    assert any(head == labels[roros[2]] and relation == "near" for head, relation, _ in triples)
    vectors = place_vectors(settings, triples, labels)
    assert torch.dist(vectors[roros[2]], vectors[trondheim[2]]) < torch.dist(
        vectors[roros[2]], vectors[bergen[2]]
    )

    monkeypatch.setattr(embeddings, "train", None)
    assert torch.equal(place_vectors(settings, triples, labels)[roros[2]], vectors[roros[2]])
    (tmp_path / "own.tsv").write_text("Roros\thas\ta copper mine\n")
    settings = load_settings(knowledge={"triples": [tmp_path / "own.tsv"]})
    triples, labels = build_graph(settings, [roros, village], [], [], home)
    assert (labels[roros[2]], "has", "a copper mine") in triples
    with pytest.raises(TypeError, match="not callable"):
        place_vectors(settings, triples, labels)
