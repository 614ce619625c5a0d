"""Timestamped packets of a call's tracks to one stream of interleaved samples."""

import numpy as np

from isogloss.core.errors import AudioError

_SILENCE = {"mulaw": b"\xff", "alaw": b"\xd5"}
# In seconds. Less than one usual packet is the sender's clock wobbling, and no loss.
_JITTER = 0.02
_PATIENCE = 0.5  # for a track that has fallen behind, which may have nothing to say


class PacketAligner:
    """Places G.711 packets by their timestamps, with silence wherever a track sent none.

    Each track's packets must come in order. A gap over `longest_gap` seconds in all the tracks at
    once is an AudioError, so that little is ever held.
    """

    def __init__(self, tracks: int, rate: int, encoding: str, longest_gap: float) -> None:
        self._rate, self._silence, self._longest_gap = rate, _SILENCE[encoding], longest_gap
        # In samples from the start: what has been given out, and each track's last packet's end.
        self._released, self._ends = 0, [0] * tracks
        self._held = [bytearray() for _ in range(tracks)]  # from `_released` on
        self._late = 0

    @property
    def late_seconds(self) -> float:
        """How much audio came after its place had been filled with silence."""
        return self._late / self._rate

    def push(self, track: int, seconds: float, payload: bytes) -> bytes:
        """Take a packet that starts `seconds` into the stream. Returns the samples now settled."""
        start = round(seconds * self._rate)
        if (gap := (start - max(self._ends)) / self._rate) > self._longest_gap:
            raise AudioError(f"A packet's timestamp lies {gap:.0f} s after the audio before it.")
        if start - self._ends[track] < _JITTER * self._rate:
            start = self._ends[track]
        self._ends[track] = start + len(payload)
        late = min(len(payload), max(0, self._released - start))
        self._late += late
        held = self._held[track]
        held += self._silence * (start - self._released - len(held)) + payload[late:]
        return self._release(max(min(self._ends), start - round(_PATIENCE * self._rate)))

    def finish(self) -> bytes:
        """The rest, up to the end of the longest track."""
        return self._release(max(self._ends))

    def _release(self, until: int) -> bytes:
        count = max(0, until - self._released)
        self._released += count
        tracks = []
        for held in self._held:
            tracks.append(np.frombuffer(held[:count].ljust(count, self._silence), np.uint8))
            del held[:count]
        return np.column_stack(tracks).tobytes()
