"""A camera's past as grids of codes: recording it, and asking questions of it."""
