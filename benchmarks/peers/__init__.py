"""Programs to measure a worker against. Each takes the broker and a folder as arguments."""
