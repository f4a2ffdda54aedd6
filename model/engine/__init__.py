"""The state that clicks build, and the walk that turns each click into a query for a ranker."""
