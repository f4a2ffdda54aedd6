"""Filtered link prediction by each embedding, on a folder of train.txt, valid.txt and test.txt."""

import time
from pathlib import Path

import torch

from model.knowledge import embeddings
from model.knowledge.triples import Numbering, read_triples

WIDTH, EPOCHS = 128, 30


def run(folder: Path) -> None:
    number = Numbering()
    parts = {
        name: number(read_triples(folder / f"{name}.txt")) for name in ("train", "valid", "test")
    }
    for kind in embeddings.EMBEDDINGS:
        started = time.process_time()
        model = embeddings.train(kind, parts["train"], WIDTH, EPOCHS)
        line = f"{kind} {time.process_time() - started:4.0f} CPU-seconds"
        for name in ("valid", "test"):
            ranks = embeddings.filtered_ranks(model, parts[name], torch.cat(list(parts.values())))
            hits = (ranks <= 10).float().mean()
            line += f"  {name}: MRR {(1 / ranks).mean():.3f}, Hits@10 {hits:.3f}"
        print(line, flush=True)
