"""The inside of a worker process: answer calls on standard input until the parent goes."""

import gc
import os
import pickle
import resource
import select
import threading
from importlib import import_module


def serve(module_name: str) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # an abort is an ordinary answer here
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    gc.disable()  # importing makes many objects and no garbage
    module = import_module(module_name)
    gc.freeze()
    gc.enable()
    with open(0, "rb", closefd=False) as requests, open(0, "wb", closefd=False) as replies:
        while requests.peek(1):
            function, arguments, answered = pickle.load(requests)
            try:
                reply = (False, getattr(module, function)(*arguments))
            except Exception as error:
                reply = (True, error)
            if answered:
                replies.write(pickle.dumps(reply))
                replies.flush()


def _exit_with_parent() -> None:
    """The main thread may be deep inside LLVM when the parent dies."""
    hangup = select.poll()
    hangup.register(0, select.POLLHUP)
    hangup.poll()
    os._exit(0)
