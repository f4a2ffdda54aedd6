"""Reaching a Kafka cluster, and the topics that Dateline needs on it."""
