"""From codes and times to events. Pure logic: nothing here reads a clock or does I/O."""

from scd_edge.monitor.events import CameraEvent, ChangeEvent, Event
from scd_edge.monitor.monitor import Monitor, Observation, Report

__all__ = ["CameraEvent", "ChangeEvent", "Event", "Monitor", "Observation", "Report"]
