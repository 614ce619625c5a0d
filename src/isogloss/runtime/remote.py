"""Work in other processes, which may be on other machines that see the same files."""

import gc
import hashlib
import logging
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from isogloss.core.errors import IsoglossError
from isogloss.core.extras import require_extra
from isogloss.core.locator import working_folder

log = logging.getLogger("isogloss")

_SENT_WITH_EACH_SHARD = 1 << 16  # bytes
_CONNECT_SECONDS, _WORKER_SECONDS = 30, 3600  # a batch system may be slow to start the workers
_SHARE_FILES = (
    "Every worker must see the corpus and the cache at the same paths as this machine does. "
    "Set ISOGLOSS_CACHE to a folder on shared storage."
)


@dataclass(frozen=True)
class Parcel:
    """A function on its way to workers. A large one, such as a model's, goes through a file."""

    content: bytes | Path
    checksum: str
    folder: str  # the caller's working folder, where relative paths start
    scratch: Path

    def __call__(self, item: Any) -> Any:
        if not self.scratch.is_dir():
            raise IsoglossError(f"A worker cannot see {self.scratch}. {_SHARE_FILES}")
        token = working_folder.set(self.folder)
        try:
            return _unpack(self.content, self.checksum)(item)
        finally:
            working_folder.reset(token)


@contextmanager
def packed(function: Callable[[Any], Any], scratch: Path) -> Iterator[Parcel]:
    data = pickle.dumps(function, pickle.HIGHEST_PROTOCOL)
    if len(data) <= _SENT_WITH_EACH_SHARD:
        yield Parcel(data, "", os.getcwd(), scratch)
        return
    path = scratch / f"{uuid.uuid4().hex}.parcel"
    try:
        path.write_bytes(data)  # and closed, or on Windows no worker could open it
        yield Parcel(path, hashlib.sha256(data).hexdigest(), os.getcwd(), scratch)
    finally:
        with suppress(OSError):  # a worker may still be reading; the folder goes when the run ends
            path.unlink()


@lru_cache(maxsize=2)
def _unpack(content: bytes | Path, checksum: str) -> Callable[[Any], Any]:
    """The checksum came with the task, so nobody who can write to the storage can run code."""
    data = content if isinstance(content, bytes) else content.read_bytes()
    if isinstance(content, Path) and hashlib.sha256(data).hexdigest() != checksum:
        raise IsoglossError(f"{content} was altered on its way to a worker.")
    function: Callable[[Any], Any] = pickle.loads(data)
    return function


def can_fork() -> bool:
    """Whether a copy of this process would work: no other thread may hold one of its locks."""
    has_own_threads = {"onnxruntime", "torch"} & sys.modules.keys()
    return sys.platform == "linux" and threading.active_count() == 1 and not has_own_threads


@contextmanager
def process_pool(count: int, fork: bool = False) -> Iterator[Executor]:
    """Local processes. Those that `fork` have nothing to import, and so start in milliseconds."""
    context = multiprocessing.get_context("fork" if fork else "spawn")
    pool = ProcessPoolExecutor(count, context, _follow_parent)
    try:
        if fork:
            pool.submit(int)  # all start now, before a progress bar's thread does
        yield pool
    except BrokenExecutor as error:
        raise IsoglossError(
            "A worker process was stopped, perhaps for lack of memory. Try fewer --jobs."
        ) from error
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _follow_parent() -> None:
    """An interrupt is the parent's to handle, and no worker outlives it."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    gc.freeze()  # a collection would copy every page that a forked worker shares with its parent
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()


@contextmanager
def dask_executor(address: str) -> Iterator[tuple[Executor, Callable[[], int]]]:
    """The cluster's executor, and a function that tells how many threads it has now."""
    require_extra("dask", "--scheduler", "distributed")
    from distributed import Client, KilledWorker

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise IsoglossError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        if not client.nthreads():
            log.info(f"Waiting for a worker to join {address}")
        try:
            client.wait_for_workers(1, _WORKER_SECONDS)
            yield client.get_executor(pure=False), lambda: sum(client.nthreads().values())
        except (KilledWorker, TimeoutError) as error:
            raise IsoglossError(f"The cluster failed: {error}") from error
