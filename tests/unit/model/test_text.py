"""The cache of text vectors."""

import numpy as np
import pytest

from model.rankers import text


@pytest.mark.parametrize("intact", [0, 4096])
def test_a_damaged_cache_is_begun_again(tmp_path, monkeypatch, intact):
    monkeypatch.setattr(text, "encode", lambda _, texts, words: [np.ones(9, "f4") for _ in texts])
    texts = [f"text {n}" for n in range(500)]
    text.TextVectors("any", tmp_path).get(texts)
    path = tmp_path / "text-vectors.sqlite"
    path.write_bytes(path.read_bytes()[:intact].ljust(path.stat().st_size, b"x"))
    assert np.sum(text.TextVectors("any", tmp_path).get(texts)) == 9 * 500
