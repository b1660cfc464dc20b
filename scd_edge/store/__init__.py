"""One camera's state on disk: its references, events, and history of codes."""
