"""POST /identify."""

import asyncio
import threading
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack
from functools import partial
from pathlib import PureWindowsPath
from tempfile import SpooledTemporaryFile
from typing import Annotated, Any

from fastapi import HTTPException, Request
from pydantic import Field
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from isogloss.core.utterance import parse_channel
from isogloss.inference.job import Job
from isogloss.server.service import GONE, REPEATABLE, Question, Service

_IN_MEMORY = 1 << 20  # bytes; more goes to a temporary file that has no name
_LEAST_PACE = 2_000  # bytes a second on average, which even a live 16 kbit/s feed keeps


class UploadQuestion(Question):
    channel: Annotated[
        str | None,
        Field(
            pattern=r"^(\d{1,2}|mix|each|auto)$",
            description="A number from 0, or mix. With each, or auto (the sides of a two-sided "
            "call, and otherwise the mix), the reply is a list.",
        ),
    ] = None


async def identify(service: Service, request: Request, question: UploadQuestion) -> Any:
    async with AsyncExitStack() as stack:
        stack.enter_context(service.place("upload"))
        file, name, fields = await _receive(service, request, stack)
        if fields:
            question = _with_fields(question, fields)
        channel = parse_channel(None if question.channel == "auto" else question.channel)
        decision = question.decision(service.model.labels)
        job = Job(service.identifier, decision, channel, question.timeline, voices=question.voices)
        gone = threading.Event()
        watcher = asyncio.ensure_future(request.receive())  # after the body, only a disconnection
        watcher.add_done_callback(lambda _: gone.set())
        stack.callback(watcher.cancel)
        results = await service.run(
            "upload", partial(service.identify, file, question.id or name, job, gone)
        )
    if failed := next((result for result in results if result.message), None):
        raise HTTPException(422, f"The upload cannot be read: {failed.message}.")
    as_list = question.channel in ("each", "auto") or question.voices == "each"
    if len(results) > 1 and not as_list:
        raise HTTPException(422, "This is a two-sided call. Ask for channel=0, 1, each or mix.")
    service.metrics.count(results)
    return [result.to_dict() for result in results] if as_list else results[0].to_dict()


def _with_fields(question: UploadQuestion, fields: list[tuple[str, str]]) -> UploadQuestion:
    """A form's fields mean the same as the query's."""
    values = question.model_dump()
    for key, value in fields:
        values[key] = [*values[key], value] if key in REPEATABLE else value
    return UploadQuestion.model_validate(values)


async def _receive(
    service: Service, request: Request, stack: AsyncExitStack
) -> tuple[Any, str, list[tuple[str, str]]]:
    """The audio, a name for it, and a form's other fields."""
    body = _body(service, request)
    if not request.headers.get("content-type", "").lower().startswith("multipart/"):
        upload = UploadFile(stack.enter_context(SpooledTemporaryFile(_IN_MEMORY)))  # type: ignore[arg-type]  # noqa: SIM115
        async for chunk in body:
            await upload.write(chunk)
        return upload.file, "upload", []
    try:
        form = await MultiPartParser(
            request.headers, body, max_files=1, max_fields=100, max_part_size=10_000
        ).parse()
    except (MultiPartException, ValueError) as error:
        raise HTTPException(400, f"The form must hold one file. {error}") from error
    stack.push_async_callback(form.close)
    files = [value for _, value in form.multi_items() if not isinstance(value, str)]
    if not files:
        raise HTTPException(400, "The form holds no file. With curl, write -F file=@call.wav.")
    fields = [(key, value) for key, value in form.multi_items() if isinstance(value, str)]
    return files[0].file, PureWindowsPath(files[0].filename or "upload").stem, fields


async def _body(service: Service, request: Request) -> AsyncGenerator[bytes]:
    options, clock = service.options, asyncio.get_running_loop().time
    chunks, size, began = request.stream(), 0, clock()
    stated = request.headers.get("content-length", "")
    while max(size, int(stated) if stated.isdecimal() else 0) <= options.max_megabytes * 1e6:
        try:
            async with asyncio.timeout_at(
                min(clock(), began + size / _LEAST_PACE) + options.idle_seconds
            ):
                chunk = await anext(chunks)
        except StopAsyncIteration:
            return
        except TimeoutError:
            raise HTTPException(
                408, f"The upload stalled for {options.idle_seconds:g} s."
            ) from None
        except ClientDisconnect:
            raise HTTPException(GONE, "The client has gone.") from None
        size += len(chunk)
        if size <= options.max_megabytes * 1e6:
            yield chunk
    raise HTTPException(413, f"The upload is larger than {options.max_megabytes:g} MB.")
