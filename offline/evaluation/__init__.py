"""How good the lists are: protocols, metrics, and the report."""
