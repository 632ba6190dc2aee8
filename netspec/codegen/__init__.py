"""Graph to Keras source."""
