"""Video that was passed over, kept compressed in case a clip needs it."""

from collections.abc import Iterator

import av

from scd_edge.io.sources.base import Frame, Reel
from scd_edge.io.sources.decoding import Decoder


class PacketReel(Reel):
    """It begins with a key frame. One thread may add to it while another plays it."""

    def __init__(self, decoder: Decoder, start_s: float) -> None:
        self.start_s = self.end_s = start_s
        self._new_decoder = decoder.twins()
        self._packets: list[bytes] = []

    def add(self, packet: av.Packet, until_s: float) -> None:
        self._packets.append(bytes(packet))
        self.end_s = until_s

    def frames(self) -> Iterator[Frame]:
        """At even times, which is near enough for a clip."""
        packets, decoder = [*map(av.Packet, self._packets.copy()), av.Packet()], self._new_decoder()
        step_s = (self.end_s - self.start_s) / len(packets)
        pictures = (picture for packet in packets for picture in decoder.clean_pictures(packet))
        for index, picture in enumerate(pictures):
            yield Frame(self.start_s + index * step_s, decoder.loader(picture))
