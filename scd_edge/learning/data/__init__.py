"""Data to learn from: data set readers, synthetic changes and augmentation."""
