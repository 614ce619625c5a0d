"""Commands in manifests are never run. The two that only unpack a file are read as that file."""

import re
import shlex
from getopt import GetoptError, gnu_getopt

_SHELL_SYNTAX = re.compile(r"[|;&<>`$]")


def file_of_command(command: str) -> tuple[str, int | None]:
    """The file and its channel from 0. Anything else raises ValueError, naming the program."""
    pipeline = command.strip().removesuffix("|")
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
        "no commands. Only plain sph2pipe and flac calls are understood: name the file instead"
    )
