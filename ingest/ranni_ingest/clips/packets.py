"""Opening a video as a recorder left it, and reading its packets on one unbroken clock."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.error import FFmpegError
from av.format import Flags

from ranni_datasets.errors import RanniError

# A clock has restarted if it goes back or, in a broadcast format, leaps ahead, as FFmpeg's own
# command judges it.
MAX_BACK_S, MAX_LEAP_S = 0.5, 10
MAX_READ_ERRORS = 100  # in a row


@contextmanager
def opened(path: Path) -> Iterator[InputContainer]:
    try:
        # A playlist posing as a video must not reach the network.
        options = {"protocol_whitelist": "file"}
        with av.open(path.resolve(), options=options) as container:
            yield container
    except FFmpegError as error:
        raise RanniError(
            f"It is not a video, or is cut short before its index ({error.strerror}). "
            "Copy or download it again. If it is the only copy, a repair tool may mend it."
        ) from error


class Packets:
    """A container's packets. Those of each video stream are retimed where its clock restarts."""

    def __init__(self, container: InputContainer) -> None:
        self._container = container
        self._may_leap = bool(container.format.flags & Flags.ts_discont.value)
        self._videos = {stream.index for stream in container.streams.video}
        self._shifts: dict[int, int] = {}
        self._clocks: dict[int, tuple[int, int]] = {}  # the last packet's time, and the latest end
        self.restarted = False

    def __iter__(self) -> Iterator[av.Packet]:
        errors = 0
        while errors < MAX_READ_ERRORS:
            try:
                for packet in self._container.demux():
                    errors = 0
                    if packet.size:
                        yield (
                            self._retimed(packet) if packet.stream_index in self._videos else packet
                        )
                return
            except FFmpegError, IndexError:  # PyAV's error for a stream that damage invented
                errors += 1

    def _retimed(self, packet: av.Packet) -> av.Packet:
        if packet.pts is None:
            return packet
        index, stamp = packet.stream_index, packet.pts if packet.dts is None else packet.dts
        shift = self._shifts.get(index, 0)
        last, end = self._clocks.get(index, (stamp, packet.pts))
        leap_s = (stamp + shift - last) * float(packet.time_base or 1)
        restarts = leap_s < -MAX_BACK_S or (self._may_leap and leap_s > MAX_LEAP_S)
        if restarts:
            shift = self._shifts[index] = end - packet.pts
            self.restarted = True
        packet.pts += shift
        packet.dts = None if packet.dts is None else packet.dts + shift
        self._clocks[index] = stamp + shift, max(end, packet.pts + (packet.duration or 1))
        return packet
