"""What the rankers' trainers share."""
