"""The recommender itself: records, the engine, rankers and model files. It knows no Kafka."""
