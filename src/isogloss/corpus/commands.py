"""Commands in manifests are never run. Those that only unpack a file are read as that file."""

import re
import shlex
from getopt import GetoptError, gnu_getopt

_SHELL_SYNTAX = re.compile(r"[|;&<>`$]")
# As Lhotse exports them, with the file's name unquoted.
_TO_WAV = r" +-ar \d+( +-map_channel 0\.0\.(?P<channel>\d{1,2}))? +-f wav( -threads \d+)? pipe:1"
_FFMPEG = re.compile(r"(\S*/)?ffmpeg( -threads \d+)? -i (?P<file>((?! -).)+?)" + _TO_WAV)
_RESAMPLING = re.compile(
    r"\| ffmpeg( -threads \d+)? -i pipe:0" + _TO_WAV.replace("?P<channel>", "?!") + "$"
)


def file_of_command(command: str) -> tuple[str, int | None]:
    """The file and its channel from 0. Anything else raises ValueError, naming the program."""
    pipeline = _RESAMPLING.sub("", command.strip().removesuffix("|").strip())
    if not _SHELL_SYNTAX.search(pipeline) and (match := _FFMPEG.fullmatch(pipeline)):
        return match["file"].strip("'\""), int(match["channel"]) if match["channel"] else None
    program, *arguments = shlex.split(pipeline) or [""]
    program = program.rpartition("/")[2]
    if not _SHELL_SYNTAX.search(pipeline):
        try:
            if program == "sph2pipe":
                options, (file,) = gnu_getopt(arguments, "f:pc:")
                channel = dict(options).get("-c")
                return file, None if channel is None else ("1", "2").index(channel)
            if program == "flac":
                _, (file,) = gnu_getopt(
                    arguments, "cdsf", ["stdout", "decode", "silent", "totally-silent"]
                )
                return file, None
        except GetoptError, ValueError:
            pass  # other options may change the audio
    raise ValueError(
        f"its audio comes from running {program!r} ({command.strip()[:120]}), and isogloss runs "
        "no commands. Only plain sph2pipe, flac and ffmpeg calls are understood: name the file "
        "instead"
    )
