"""From a ranker's scores to the list that a reader gets."""
