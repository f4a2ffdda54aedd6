"""The archive, and what is computed from it: training, replay and evaluation."""
