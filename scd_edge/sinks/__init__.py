"""Where events and annotated frames go."""
