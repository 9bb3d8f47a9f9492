"""Call a function in another process, which may abort, exit or hang without harming this one.

Workers are started on demand, reused, and never shared by two calls at once. They are fresh
interpreters, so threads and a missing `__main__` guard do not matter; only a command that has just
begun forks its first. None outlives its parent, and a forked child starts its own.
"""

import atexit
import os
import pickle
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from samebits.codegen.serve import serve

# LLVM's pass managers leak a little on each use, so a worker is replaced now and then.
CALLS_PER_WORKER = 500
_BOOT = (
    "import sys; sys.path[:] = sys.argv[2:];"
    "from samebits.codegen.serve import serve; serve(sys.argv[1])"
)


class WorkerDied(Exception):
    """The worker did not answer. `log` is what it wrote to standard error during the call."""

    def __init__(self, status: int | None, log: str) -> None:
        super().__init__(status, log)
        self.status = status  # as `subprocess` gives it; None if the time ran out
        self.log = log


class _Fork:
    """A copy of this process that serves. It has the part of Popen's interface that we use."""

    def __init__(self, module: str, channel: socket.socket, log: IO[bytes]) -> None:
        self.returncode: int | None = None
        self.pid = os.fork()
        if self.pid:
            return
        try:
            os.setsid()
            # Copied first, because a closed standard stream leaves its number to one of these.
            copies = [os.dup(file.fileno()) for file in (channel, log, log)]
            for stream, copy in enumerate(copies):
                os.dup2(copy, stream)
            os.closerange(3, max(channel.fileno(), log.fileno(), *copies) + 1)
            serve(module)
        except Exception as error:
            os.write(2, f"{error!r}\n".encode())
        finally:
            os._exit(1)

    def kill(self) -> None:
        if self.returncode is None:
            os.kill(self.pid, signal.SIGKILL)

    def wait(self) -> int:
        if self.returncode is None:
            self.returncode = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return self.returncode


def _spawn(module: str, channel: socket.socket, log: IO[bytes]) -> subprocess.Popen[bytes]:
    home = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    return subprocess.Popen(
        [sys.executable, "-S", "-c", _BOOT, module, *filter(None, sys.path), home],
        stdin=channel.fileno(),
        stdout=log,
        stderr=log,
        start_new_session=True,  # Ctrl-C is the parent's to handle
    )


_Start = Callable[[str, socket.socket, IO[bytes]], subprocess.Popen[bytes] | _Fork]


class _Worker:
    def __init__(self, module: str, start: _Start = _spawn) -> None:
        self.calls = 0
        self.log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self.logged = 0
        self.channel, far_end = socket.socketpair()
        with far_end:
            far_end.setblocking(True)  # whatever `socket.setdefaulttimeout` has said
            self.process = start(module, far_end, self.log)

    def send(self, function: str, arguments: tuple[Any, ...], *, answered: bool) -> None:
        self.calls += 1
        self.channel.sendall(pickle.dumps((function, arguments, answered)), socket.MSG_NOSIGNAL)

    def call(self, function: str, arguments: tuple[Any, ...], seconds: float | None) -> Any:
        self.channel.settimeout(seconds)
        try:
            self.send(function, arguments, answered=True)
            with self.channel.makefile("rb") as replies:
                return pickle.load(replies)
        except TimeoutError:
            raise WorkerDied(None, self.new_log()) from None
        except (EOFError, ConnectionError, pickle.UnpicklingError):
            raise WorkerDied(self.process.wait(), self.new_log()) from None

    def has_died(self) -> bool:
        """An idle worker sends nothing, so only its end makes the channel readable."""
        poll = select.poll()
        poll.register(self.channel, select.POLLIN)
        return bool(poll.poll(0))

    def new_log(self) -> str:
        start, self.logged = self.logged, os.fstat(self.log.fileno()).st_size
        return os.pread(self.log.fileno(), self.logged - start, start).decode(errors="replace")

    def close_files(self) -> None:
        self.channel.close()
        self.log.close()


class WorkerPool:
    """Processes that have imported `module`, and run its functions by name."""

    def __init__(self, module: str) -> None:
        self._module = module
        self._lock = threading.Lock()
        self._all: set[_Worker] = set()
        self._idle: list[_Worker] = []
        atexit.register(self.stop)
        # Under the lock no worker is half started, so a forked child knows every channel it holds.
        os.register_at_fork(
            before=self._lock.acquire,
            after_in_parent=self._lock.release,
            after_in_child=self._disown,
        )

    def warm_up(self, *, by_fork: bool = False) -> None:
        """Start a worker now, so that it loads while the caller does something else.

        A fork is ready in half the time, but is safe only in a process that has no threads yet.
        """
        worker = _Worker(self._module, _Fork) if by_fork else self._acquire()
        self._all.add(worker)
        self._release(worker)

    def call(
        self, function: str, *arguments: Any, seconds: float | None = None, reusable: bool = True
    ) -> tuple[Any, str]:
        """The function's result and what it wrote to standard error. Its exceptions are raised."""
        may_retry = True
        while True:
            worker = self._acquire()
            try:
                raised, outcome = worker.call(function, arguments, seconds)
            except BaseException as error:
                self._retire(worker)
                if may_retry and _was_killed(error):
                    may_retry = False
                    continue
                raise
            log = worker.new_log()
            if reusable and worker.calls < CALLS_PER_WORKER:
                self._release(worker)
            else:
                self._retire(worker)
            if raised:
                raise outcome
            return outcome, log

    def occupy_new_worker(self, function: str, *arguments: Any) -> None:
        """Give an idle worker that has had one call at most a job whose outcome nobody wants."""
        with self._lock, suppress(OSError):  # if it has died, the next call finds that out
            if self._idle and self._idle[-1].calls <= 1:
                self._idle[-1].send(function, arguments, answered=False)

    def process_ids(self) -> list[int]:
        with self._lock:
            return [worker.process.pid for worker in self._all]

    def stop(self) -> None:
        """End the idle workers. Busy ones end with their call, or with this process."""
        with self._lock:
            idle, self._idle = self._idle, []
        for worker in idle:
            self._retire(worker)

    def _acquire(self) -> _Worker:
        with self._lock:
            idle = self._idle.pop() if self._idle else None
        if idle and idle.has_died():
            self._retire(idle)
            return self._acquire()
        return idle or self._start()

    def _start(self) -> _Worker:
        with self._lock:
            worker = _Worker(self._module)
            self._all.add(worker)
            return worker

    def _release(self, worker: _Worker) -> None:
        with self._lock:
            self._idle.append(worker)

    def _retire(self, worker: _Worker) -> None:
        with self._lock:
            self._all.discard(worker)
        worker.process.kill()
        worker.process.wait()
        worker.close_files()

    def _disown(self) -> None:
        for worker in self._all:
            worker.process.returncode = 0  # not this process's to wait for
            os.close(worker.channel.detach())
            worker.log.close()
        self._all, self._idle = set(), []
        self._lock.release()


def _was_killed(error: BaseException) -> bool:
    return isinstance(error, WorkerDied) and error.status in (-signal.SIGKILL, -signal.SIGTERM)
