"""The pictures and clips that an event keeps."""
