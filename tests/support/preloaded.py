"""What forking.py imports once, ahead of all commands."""

import gc

import sentence_transformers  # noqa: F401

import model.rankers.dor.training.fit
import model.rankers.mla4snr.fit  # noqa: F401
import offline.evaluation.protocols
import offline.training.retrain  # noqa: F401
import streams.gateway.main
import streams.tools
import streams.worker.app  # noqa: F401
from dateline.settings import Settings
from model.engine.engine import Engine

Engine(Settings.model_construct(max_articles=2000)).compile()
gc.freeze()
