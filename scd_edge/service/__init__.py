"""`scd-run`: a monitor for each camera, with its thread, store, receivers and page."""
