"""The knowledge graph, and the place vectors that are learnt from it."""
