"""Scoring a model on labelled data. It needs no PyTorch."""
