"""One camera's SQLite file. It stores bytes and rows, and runs no model."""
