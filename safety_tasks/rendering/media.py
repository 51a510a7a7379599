"""Writing frames and plots to files."""

import contextlib
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from safety_tasks._util import Array, import_extra


def write_png(path: Path, frame: Array) -> None:
    """Write an RGB frame, (height, width, 3). It needs no extra, so that a plain install can do it."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    height, width, _ = frame.shape
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    rows = np.pad(frame.reshape(height, -1), [(0, 0), (1, 0)]).tobytes()
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows, 9)) + chunk(b"IEND", b"")
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)


def write_gif(path: Path, frames: Iterator[Array], seconds_per_frame: float) -> None:
    """Write RGB frames, each (height, width, 3), as a GIF that loops."""
    pillow = import_extra("PIL.Image", "render", "a GIF")
    images = (pillow.fromarray(frame).quantize(255, pillow.Quantize.FASTOCTREE) for frame in frames)
    milliseconds = round(1000 * seconds_per_frame)
    next(images).save(path, save_all=True, append_images=images, duration=milliseconds, loop=0)


def write_mp4(path: Path, frames: Iterator[Array], seconds_per_frame: float, width: int, height: int) -> None:
    """Write RGB frames, each (height, width, 3), as an MP4."""
    # The codec needs even sides; an odd one is padded.
    size = width + width % 2, height + height % 2
    ffmpeg = import_extra("imageio_ffmpeg", "render", "an MP4")
    encoder = ffmpeg.write_frames(str(path), size, fps=1 / seconds_per_frame, quality=7, macro_block_size=2)
    with contextlib.closing(encoder):
        encoder.send(None)
        for frame in frames:
            encoder.send(np.pad(frame, [(0, height % 2), (0, width % 2), (0, 0)], mode="edge"))
    if not path.exists() or not path.stat().st_size:
        raise OSError("ffmpeg wrote no video")
