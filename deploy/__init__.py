"""Ways to run Dateline: a local broker and the demo."""
