import random

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from transformers import BertConfig, BertModel, BertTokenizerFast

from dateline.errors import DatelineError
from model.rankers.text import text_vectors
from model.settings import load_settings
from offline.archive.store import Archive
from offline.training.adapt_text import adapt_text
from tests.support.records import article


def test_the_adapted_encoder_knows_the_newsrooms_words_and_is_found_by_name(tmp_path):
    """In this newsroom a title's word and its text's word go together, and share no letters."""
    words = [f"{kind}{n}" for kind in ("title", "text") for n in range(8)] + [
        f"w{n}" for n in range(99)
    ]
    vocabulary = {
        word: n for n, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])
    }
    BertTokenizerFast(vocab=vocabulary).save_pretrained(tmp_path / "bert")
    shape = {
        "hidden_size": 64,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 256,
    }
    torch.manual_seed(0)
    BertModel(BertConfig(vocab_size=len(vocabulary), **shape)).save_pretrained(tmp_path / "bert")
    SentenceTransformer(str(tmp_path / "bert")).save(str(tmp_path / "base"))
    settings = load_settings(network={"text_encoder": str(tmp_path / "base")})
    with pytest.raises(DatelineError, match="0 archived articles"):
        adapt_text(settings, 1000, 1)

    pick = random.Random(0).randrange
    Archive(settings.home).add(
        article(n, title=f"title{n % 8} w{pick(99)}", text=f"text{n % 8}") for n in range(700)
    )
    adapted = adapt_text(settings, 1000, 80)

    def margin(encoder):
        vectors = np.array(text_vectors(settings.home, encoder).get(words[:16]))
        similarity = vectors[:8] @ vectors[8:].T
        return similarity.diagonal().mean() - similarity.mean()

    assert adapted.after > adapted.before
    assert margin(adapted.name) > margin(settings.network.text_encoder) + 0.02
