"""Training: scenes on disk, synthetic changes and light, and the loop."""
