"""`isogloss serve`."""

from typing import Annotated, Any

import typer

import isogloss
from isogloss.cli import flags as f
from isogloss.core.extras import require_extra
from isogloss.core.options import LocalOptions, ServerOptions


@f.with_flags(ServerOptions, LocalOptions)
def serve(
    model: f.ModelPath,
    token: Annotated[
        str | None,
        typer.Option(
            envvar="ISOGLOSS_TOKEN",
            help="What clients must send as `Authorization: Bearer TOKEN`. Prefer the variable: "
            "other users can see a command line.",
        ),
    ] = None,
    twilio_token: Annotated[
        str | None,
        typer.Option(
            envvar="ISOGLOSS_TWILIO_TOKEN",
            help="Your Twilio account's auth token. A stream that Twilio signed for --twilio-url "
            "then needs no other token. Prefer the variable here too.",
        ),
    ] = None,
    encoder: f.Encoder = None,
    **flags: Any,
) -> None:
    """Identify uploads and live audio over HTTP, with a page to try it on."""
    require_extra(
        "server", "isogloss serve", "fastapi", "uvicorn", "prometheus_client", "python_multipart"
    )
    from isogloss.server import serve

    options = f.given(flags, ServerOptions, LocalOptions)
    serve(isogloss.load_model(model, encoder), token, twilio_token, **options)
