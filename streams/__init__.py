"""The Kafka side: topics, the worker, and the tools that send and watch records."""
