"""Parallel work whose answers come in order."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor


def in_order[S, T](
    work: Callable[[S], T],
    items: Iterable[S],
    threads: int,
    abandon: Callable[[], None] = lambda: None,
) -> Generator[T]:
    """Like `Executor.map`, but takes items only as they are needed, so there may be any number.

    If it ends early, it calls `abandon` before it waits for the work in progress.
    """
    pool, pending = ThreadPoolExecutor(threads), deque[Future[T]]()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BaseException:
        abandon()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
