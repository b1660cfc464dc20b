"""Making models: networks, data, training, evaluation and export. PyTorch is used only here."""
