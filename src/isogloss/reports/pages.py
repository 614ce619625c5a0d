"""Self-contained HTML pages. They run no script, and may load nothing."""

import base64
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
    environment.globals |= {"version": __version__, "zip": zip}
    return environment


def write_page(path: Path, template: str, **values: Any) -> None:
    path.write_bytes(templates().get_template(template).render(values).encode())
