"""The asynchronous Kafka clients that workers and gateways share."""
