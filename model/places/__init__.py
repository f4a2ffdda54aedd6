"""From the many ways of naming a place to one node: gazetteer, readers and articles."""
