"""Running a kernel on several threads, which claim its tasks from a shared counter.

    @kernel
    def double(tasks, scratch, values):
        for task in claimed(tasks):
            values[task] *= 2

    run(double, Work(n_threads, len(values), nanoseconds=len(values)), values)

`scratch` is an uninitialised int64 array that belongs to the thread.
"""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model

from gputree.backends.contract.nodes import Segments
from gputree.backends.cpu.compiler import inline, intrinsic, typed
from gputree.backends.cpu.pointers import CACHE_LINE, Pointer, atomic_swap

WORTH_A_THREAD = 60_000  # nanoseconds of work that repay waking one
UNINTERRUPTED = 500_000_000  # the longest that the caller should stay deaf to Ctrl-C

_NEXT, _END = range(2)


class Work(NamedTuple):
    n_threads: int  # at most
    n_tasks: int
    nanoseconds: float  # a rough estimate for all tasks on one core
    scratch_words: int = 0


class Pieces(NamedTuple):
    """Segments cut into pieces of at most `size` rows, so that threads can share a large one."""

    start: Pointer
    length: Pointer
    ends: Pointer  # how many pieces there are up to and including each segment
    n_segments: int
    size: int

    @classmethod
    def of(cls, segments: Segments, size: int) -> "Pieces":
        """An empty segment gets one empty piece."""
        length = typed(segments.length)
        ends = np.maximum((length + (size - 1)) // size, 1).cumsum()
        return cls(typed(segments.start), length, ends, len(length), size)

    @property
    def n_pieces(self) -> int:
        return int(self.ends[-1]) if self.n_segments else 0


@inline
def locate(pieces: Pieces, piece: int) -> tuple[int, int, int]:
    """The segment that a piece belongs to, and the piece's own start and length."""
    segment = min(piece, pieces.n_segments - 1)
    lowest = max(0, piece - (pieces.ends[pieces.n_segments - 1] - pieces.n_segments))
    while lowest < segment:
        middle = (lowest + segment) >> 1
        if pieces.ends[middle] > piece:
            segment = middle
        else:
            lowest = middle + 1
    skipped = (piece - (pieces.ends[segment - 1] if segment else 0)) * pieces.size
    length = min(pieces.size, pieces.length[segment] - skipped)
    return segment, pieces.start[segment] + skipped, length


class _ClaimsType(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("claimed_tasks", types.int64)


@register_model(_ClaimsType)
class _ClaimsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _ClaimsType) -> None:
        super().__init__(manager, kind, ir.IntType(64).as_pointer())


@intrinsic
def claimed(typing: Any, tasks: Any) -> Any:
    """Iterate over the numbers of tasks that no other thread has taken."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(tasks)(context, builder, args[0]).data

    return _ClaimsType()(tasks), emit


@lower_builtin("iternext", _ClaimsType)
@iternext_impl(RefType.UNTRACKED)
def _claim(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    word = ir.IntType(64)
    task = builder.atomic_rmw("add", builder.gep(args[0], [word(_NEXT)]), word(1), "acq_rel")
    result.set_valid(
        builder.icmp_signed("<", task, builder.load(builder.gep(args[0], [word(_END)])))
    )
    result.yield_(task)


@inline
def lock(flag: Pointer) -> None:
    """Spin until `flag`, which starts as 0, is ours. Only for very short sections."""
    while atomic_swap(flag, 1):
        pass


@inline
def unlock(flag: Pointer) -> None:
    atomic_swap(flag, 0)


def run(kernel: Callable[..., None], work: Work, *args: Any) -> None:
    """Call `kernel(tasks, scratch, *args)` on as many threads as the work is worth."""
    tasks = np.array((0, work.n_tasks), np.int64)
    n_threads = min(work.n_threads, work.n_tasks, int(work.nanoseconds // WORTH_A_THREAD))
    if n_threads <= 1 and work.nanoseconds < UNINTERRUPTED:
        kernel(tasks, _scratch(work.scratch_words), *args)
        return
    try:
        share(
            lambda: kernel(tasks, _scratch(work.scratch_words), *args),
            n_threads,
            caller_waits=work.nanoseconds >= UNINTERRUPTED * n_threads,
        )
    finally:
        tasks[_END] = 0  # after Ctrl-C, the other threads stop at their next task


def share(job: Callable[[], None], n_threads: int, caller_waits: bool = False) -> None:
    """Call `job` on up to `n_threads` threads. Any one call must be able to do all the work."""
    offers = [_Offer(job) for _ in range(n_threads - (not caller_waits))]
    _pool.post(offers)
    if not caller_waits:
        job()
    for offer in offers:
        if caller_waits or not offer.withdraw():
            offer.wait()


class _Offer:
    """A call that a pool thread makes unless the caller has finished the work first."""

    def __init__(self, job: Callable[[], None]) -> None:
        self.jobs = [job]  # `pop` is atomic, so only one thread gets the job
        self.error: BaseException | None = None
        self.unfinished = threading.Lock()
        self.unfinished.acquire()

    def withdraw(self) -> bool:
        with suppress(IndexError):
            self.jobs.pop()
            return True
        return False

    def take(self) -> None:
        try:
            self.jobs.pop()()
        except BaseException as error:  # nobody waits for an offer that was withdrawn
            self.error = error.with_traceback(None)
        self.unfinished.release()

    def wait(self) -> None:
        self.unfinished.acquire()
        if self.error is not None:
            raise self.error


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.offers: SimpleQueue[_Offer] = SimpleQueue()
        self.n_threads = 0

    def post(self, offers: list[_Offer]) -> None:
        while self.n_threads < len(offers):
            threading.Thread(target=self._serve, name="gputree", daemon=True).start()
            self.n_threads += 1
        for offer in offers:
            self.offers.put(offer)

    def _serve(self) -> None:
        while True:
            self.offers.get().take()


def _scratch(n_words: int) -> np.ndarray:
    """This thread's scratch space, kept between calls and aligned to a cache line."""
    words = getattr(_local, "words", None)
    if words is None or len(words) < n_words:
        room = np.empty(n_words + CACHE_LINE // 8, np.int64)
        words = _local.words = room[-room.ctypes.data % CACHE_LINE // 8 :]
    return words


_local = threading.local()
_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)  # a child has none of the threads
