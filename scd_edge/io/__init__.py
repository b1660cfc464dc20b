"""Reading and writing pictures, video, streams, YAML and CSV. It knows nothing of models."""
