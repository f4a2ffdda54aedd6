"""HTTP in front of the topics: lists for pages, the widget, and the editors' console."""
