"""A script that does as gst-launch-1.0 does, but takes its pipeline from the environment."""

import ctypes
import json
import os
import signal
import sys
from contextlib import suppress
from ctypes import POINTER, byref, c_char_p, c_int, c_uint32, c_uint64, c_void_p

NULL, PLAYING = 1, 4  # GstState
END, ERROR = 1, 2  # GstMessageType
POLL_NS = 100_000_000


class GError(ctypes.Structure):
    _fields_ = (("domain", c_uint32), ("code", c_int), ("message", c_char_p))


def main() -> None:
    words = [word.encode() for word in json.loads(os.environ.pop("SCD_PIPELINE"))]
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gst, error = ctypes.CDLL("libgstreamer-1.0.so.0"), POINTER(GError)()
    wait_for, details_of = gst.gst_bus_timed_pop_filtered, gst.gst_message_get_structure
    for function in (gst.gst_parse_launchv, gst.gst_element_get_bus, wait_for, details_of):
        function.restype = c_void_p
    gst.gst_init(None, None)
    pipeline = c_void_p(gst.gst_parse_launchv((c_char_p * (len(words) + 1))(*words), byref(error)))
    if not error:
        bus = c_void_p(gst.gst_element_get_bus(pipeline))
        with suppress(KeyboardInterrupt):
            gst.gst_element_set_state(pipeline, PLAYING)
            while not (message := c_void_p(wait_for(bus, c_uint64(POLL_NS), END | ERROR))):
                pass
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            if details_of(message):  # the end of a stream has none
                gst.gst_message_parse_error(message, byref(error), None)
    if error:
        print("ERROR:", error.contents.message.decode(errors="replace"), file=sys.stderr)
    if pipeline:
        gst.gst_element_set_state(pipeline, NULL)


if __name__ == "__main__":
    main()
