"""Sound from a microphone, converted to the feature rate."""
