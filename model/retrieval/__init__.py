"""Which articles may be offered, and which of those are worth a ranker's time."""
