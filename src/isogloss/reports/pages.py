"""Self-contained HTML pages. They may load nothing, and run no script but one that they name."""

import base64
import hashlib
import io
import wave
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from isogloss import __version__
from isogloss.core.arrays import Array
from isogloss.core.text import printable
from isogloss.explanation.examples import CLIP_RATE


def data_url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def _audio(samples: Array) -> str:
    data = io.BytesIO()
    with wave.open(data, "wb") as file:
        file.setparams((1, 2, CLIP_RATE, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())
    return data_url("audio/wav", data.getvalue())


def _script_hash(name: str) -> str:
    """How a page's Content-Security-Policy names one of our scripts."""
    script = templates().get_template(name).render().encode()
    return f"sha256-{base64.b64encode(hashlib.sha256(script).digest()).decode()}"


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("isogloss.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    )
    environment.filters["audio"] = _audio
    environment.globals |= {"version": __version__, "zip": zip, "script_hash": _script_hash}
    return environment


def write_page(path: Path, template: str, **values: Any) -> None:
    path.write_bytes(templates().get_template(template).render(values).encode())
