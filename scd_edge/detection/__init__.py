"""Change detection between two pictures: alignment, the score map and its regions."""
