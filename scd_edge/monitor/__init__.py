"""Frames and times in, events out. Nothing here starts a thread, reads a clock or opens a file."""

from scd_edge.monitor.events import CameraEvent, ChangeEvent, Event, Report
from scd_edge.monitor.monitor import Monitor

__all__ = ["CameraEvent", "ChangeEvent", "Event", "Monitor", "Report"]
