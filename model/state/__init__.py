"""What the engine remembers. None of it depends on a trained model."""
