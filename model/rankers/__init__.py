"""Rankers score the engine's shortlists. All have the interface in base.py."""

import os

# Torch's threads spin while they wait. Beside a busy worker, that slows training twentyfold.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
