"""The runtime: it joins sources, models, monitors, stores and receivers."""
