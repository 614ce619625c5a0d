"""Maps pure functions over shards, in order, on threads or on any executor."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby, islice
from pathlib import Path
from typing import Any, Self

from isogloss.core.errors import OptionError
from isogloss.core.keywords import RunKeywords
from isogloss.core.options import RunOptions
from isogloss.core.progress import Progress, no_progress
from isogloss.runtime.cache import scratch_folder
from isogloss.runtime.devices import CPU, check_device, free_bytes
from isogloss.runtime.remote import can_fork, dask_executor, packed, process_pool

_SPANS_PER_SHARD = 64
_FILES_PER_FORK = 16
# A process takes seconds to load PyTorch, and room for a context, the weights and a batch.
_DEVICE_FILES_PER_PROCESS, _DEVICE_BYTES_PER_PROCESS = 128, 6e9
_LEAST_DEVICE_PROCESSES = 8  # fewer would decode no faster than all the threads do
_RECOUNT = 100  # shards between looks at the size of a cluster


@dataclass(frozen=True)
class Workers:
    """Where work runs. With the caller's `executor`, `jobs` is how many workers to keep busy."""

    jobs: int | None = None
    executor: Executor | None = None
    progress: Progress = no_progress
    device: str = CPU
    scheduler: str | None = None
    processes: bool | None = None
    _fork: bool = False  # whether to work in forked processes, where the system allows them
    _scratch: Path | None = None  # once started, if the executor's workers are other processes
    _threads: Callable[[], int] | None = None  # of a cluster, which may grow

    @classmethod
    def of(
        cls, executor: Executor | None = None, progress: Progress = no_progress, **options: Any
    ) -> Self:
        """The workers that a caller's `RunKeywords` ask for. They are not started yet."""
        settings = RunOptions.parse(options)
        check_device(settings.device)
        if sum(map(bool, (executor, settings.scheduler, settings.processes))) > 1:
            raise OptionError("Choose one of an executor, a scheduler and processes.")
        return cls(executor=executor, progress=progress, **settings.values())

    @classmethod
    def split_from(cls, keywords: Mapping[str, Any]) -> tuple[Self, dict[str, Any]]:
        """The workers that some of a public function's keywords ask for, and its other keywords."""
        own = {key: keywords[key] for key in keywords if key in RunKeywords.__optional_keys__}
        return cls.of(**own), {key: keywords[key] for key in keywords if key not in own}

    @property
    def count(self) -> int:
        return self.jobs or (self._threads and self._threads()) or os.process_cpu_count() or 1

    def suited_to(self, files: int, files_per_process: float) -> Self:
        """These workers as processes, if that is open and the files would repay their start."""
        if not self._may_choose:
            return self
        if self.device == CPU and files_per_process < math.inf and can_fork():
            least = min(files_per_process, _FILES_PER_FORK)
            return replace(self, _fork=files >= least * self.count)
        return replace(self, processes=files >= files_per_process * self.count)

    def feeding_device(self, files: int) -> Self:
        """These workers as processes for a GPU, which threads would keep waiting for its audio.

        Each has its own copy of the networks, so there are only as many as its memory holds.
        """
        if self.device == CPU or not self._may_choose:
            return self
        room = free_bytes(self.device) / _DEVICE_BYTES_PER_PROCESS
        count = int(min(self.count, files / _DEVICE_FILES_PER_PROCESS, room))
        if count < min(self.count, _LEAST_DEVICE_PROCESSES):
            return self
        return replace(self, processes=True, jobs=count)

    @property
    def _may_choose(self) -> bool:
        """Whether the caller left processes open, and would survive their start."""
        return RunOptions.may_spawn and self.processes is None and not self.scheduler

    @property
    def remote(self) -> bool:
        return self._scratch is not None

    @contextmanager
    def started(self, threads: bool = False) -> Iterator[Self]:
        """These workers, running until the block ends, with BLAS held to one thread.

        A single job runs on the caller's thread, unless `threads`.
        """
        with one_blas_thread(), ExitStack() as stack:
            started, executor = self, self.executor
            if self.scheduler and executor is None:
                executor, size = stack.enter_context(dask_executor(self.scheduler))
                started = replace(self, _threads=size)
            elif executor is None and (threads or self.count > 1):
                executor = self._local_executor(stack)
            if executor and not isinstance(executor, ThreadPoolExecutor):
                started = replace(started, _scratch=stack.enter_context(scratch_folder()))
            yield replace(started, executor=executor)

    def _local_executor(self, stack: ExitStack) -> Executor:
        if self.processes:
            return stack.enter_context(process_pool(self.count))
        if self._fork and can_fork():
            # Processes need semaphores and a cache that can be written to, which threads do not.
            with suppress(OSError, NotImplementedError):
                with scratch_folder():
                    pass
                return stack.enter_context(process_pool(self.count, fork=True))
        executor = ThreadPoolExecutor(self.count)
        # Not waiting lets an interrupt through while a long recording is in hand.
        stack.callback(executor.shutdown, wait=False, cancel_futures=True)
        return executor

    def map[T, R](
        self, function: Callable[[T], R], items: Iterable[T], ahead: int = 3
    ) -> Iterator[R]:
        """Results in the order of `items`. At most `ahead` are in flight for each worker."""
        if self.executor is None:
            yield from (_run(function, item) for item in items)
            return
        pending: deque[Future[R]] = deque()
        with packed(function, self._scratch) if self._scratch else nullcontext(function) as sent:
            try:
                for number, item in enumerate(items):
                    if number % _RECOUNT == 0:
                        most = ahead * self.count
                    pending.append(self.executor.submit(_run, sent, item))
                    while len(pending) >= most:
                        yield pending.popleft().result()
                while pending:
                    yield pending.popleft().result()
            finally:
                for future in pending:
                    future.cancel()

    def stage[T, R](
        self, name: str, function: Callable[[T], R], items: list[T], ahead: int = 3
    ) -> Iterator[R]:
        """`map`, with progress reported under `name`."""
        with (self.progress if items else no_progress)(name, len(items)) as advance:
            for result in self.map(function, items, ahead):
                advance(1)
                yield result


def batches[T](items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Consecutive lists of `size` items; the last may be shorter."""
    source = iter(items)
    return iter(lambda: list(islice(source, size)), [])


def shards_by_file[T](items: Sequence[T], paths: Sequence[str], most_files: int) -> list[list[T]]:
    """Runs of `items` that keep the spans of a file together, so that they share a decoder."""
    shards: list[list[T]] = []
    files = 0
    for _, run in groupby(zip(paths, items, strict=True), lambda pair: pair[0]):
        files += 1
        for _, item in run:
            if not shards or files > most_files or len(shards[-1]) >= _SPANS_PER_SHARD:
                shards.append([])
                files = 1
            shards[-1].append(item)
    return shards


def _run[T, R](function: Callable[[T], R], item: T) -> R:
    with one_blas_thread():
        return function(item)


_blas_lock = threading.Lock()
_blas_users = 0
_blas_restore = ExitStack()


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (Numba calls SciPy's BLAS, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Threaded BLAS would compete with our threads, and round differently for each count.

    The setting is the whole process's, so the last user to leave puts it back.
    """
    global _blas_users
    with _blas_lock:
        if _blas_users == 0:
            _blas_restore.enter_context(_blas().limit(limits=1, user_api="blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if _blas_users == 0:
                _blas_restore.close()
