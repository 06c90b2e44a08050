"""Where fits run: in this process, on this machine's cores, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

from forecast_gym.records.refusals import refused

_CONNECT_SECONDS = 15


class Pool(NamedTuple):
    executor: Executor
    workers: int


class _Inline(Executor):
    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(*arguments, **options))
        return future


def all_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def pool(workers: int, dask: str | None) -> Iterator[Pool]:
    if dask:
        with _cluster(dask) as remote:
            yield remote
    elif workers == 1:
        yield Pool(_Inline(), 1)
    else:
        # Spawned and not forked, since a fork would inherit the whole ledger, future and all.
        executor = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), initializer=_follow_the_parent)
        try:
            yield Pool(executor, workers)
        except BaseException:
            # Otherwise a failure or Ctrl-C would wait for fits that may take hours.
            for child in list((executor._processes or {}).values()):
                child.kill()
            raise
        finally:
            executor.shutdown(cancel_futures=True)


def _follow_the_parent() -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive one that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def follow() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=follow, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Pool]:
    try:
        from distributed import Client  # noqa: PLC0415 - an optional extra
    except ImportError as error:
        remedy = "Install the extra, with `pip install '.[dask]'` in the project's folder."
        raise refused("missing-extra", "Dask is not installed.", remedy, "--dask") from error
    connect: Any = Client
    try:
        client = connect(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        problem = f"No Dask scheduler answers here: {str(error)[:200]}."
        raise refused("no-cluster", problem, "Give its address, like tcp://HOST:8786.", address[:100]) from error
    with client:
        if not (workers := len(client.nthreads())):
            raise refused(
                "no-cluster", "The scheduler has no worker.", "Start one, with forecast-gym installed.", address
            )
        yield Pool(client.get_executor(pure=False), workers)
