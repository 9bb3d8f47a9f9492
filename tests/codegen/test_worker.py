"""LLVM's process may die or hang, and its parent may fork, use threads, or be killed."""

import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import samebits
from samebits.codegen import llvm, worker
from support.compiling import CORPUS, MULTIPLY_ADD

PRELUDE = f"import os, samebits\nSOURCE = {MULTIPLY_ADD!r}\n"


def compiled():
    return samebits.compile(MULTIPLY_ADD, "sm_80").text


def only_worker():
    llvm.workers.stop()
    compiled()
    (process,) = llvm.workers.process_ids()
    return process


def is_running(process):
    try:
        return psutil.Process(int(process)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def run_script(tmp_path, text):
    (tmp_path / "script.py").write_text(PRELUDE + text)
    command = [sys.executable, "-W", "error::ResourceWarning", tmp_path / "script.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.stderr == ""
    return done.stdout


def test_a_killed_worker_is_replaced():
    expected = compiled()
    os.kill(only_worker(), signal.SIGKILL)
    assert compiled() == expected


def test_a_worker_that_died_while_idle_costs_no_call():
    expected, process = compiled(), only_worker()
    os.kill(process, signal.SIGUSR1)  # not SIGHUP, which a run under nohup ignores
    os.waitid(os.P_PID, process, os.WEXITED | os.WNOWAIT)
    assert compiled() == expected


def test_a_default_timeout_for_sockets_does_not_reach_the_worker():
    expected = compiled()
    socket.setdefaulttimeout(5)
    try:
        process = only_worker()
        time.sleep(0.05)
        assert compiled() == expected
        assert llvm.workers.process_ids() == [process]
    finally:
        socket.setdefaulttimeout(None)


def test_a_hung_worker_is_replaced(monkeypatch):
    expected, process = compiled(), only_worker()
    os.kill(process, signal.SIGSTOP)
    with monkeypatch.context() as patch:
        patch.setattr(llvm, "TIME_LIMIT_SECONDS", 0.2)
        with pytest.raises(samebits.InputError, match="did not finish"):
            compiled()
    assert not is_running(process)
    assert compiled() == expected


def test_a_worker_retires_before_its_leaks_add_up(monkeypatch):
    process = only_worker()
    monkeypatch.setattr(worker, "CALLS_PER_WORKER", 3)
    compiled()
    assert not is_running(process)


@pytest.mark.parametrize("by_fork", [False, True])
def test_a_busy_worker_ends_with_its_killed_parent(tmp_path, by_fork):
    script = f"""
import threading, time
from samebits.codegen.worker import WorkerPool
pool = WorkerPool("time")
pool.warm_up(by_fork={by_fork})
pool.call("time")
threading.Thread(target=pool.call, args=("sleep", 600)).start()
time.sleep(0.1)
print(*pool.process_ids(), flush=True)
os.kill(os.getpid(), 9)
"""
    process = int(run_script(tmp_path, script))
    deadline = time.monotonic() + 60
    while is_running(process) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not is_running(process)


def test_a_forked_worker_that_dies_leaves_its_words_and_is_replaced(tmp_path):
    script = """
from samebits.codegen.worker import WorkerDied, WorkerPool
pool = WorkerPool("os")
pool.warm_up(by_fork=True)
print(pool.call("write", 2, b"a warning")[1])
try:
    pool.call("abort")
except WorkerDied as death:
    print(death.status, pool.call("getppid")[0] == os.getpid())
"""
    assert run_script(tmp_path, script) == f"a warning\n{-signal.SIGABRT} True\n"


def test_threads_each_get_their_own_result():
    jobs = [(MULTIPLY_ADD.replace("@f", f"@f{n}"), ("sm_80", "gfx90a")[n % 2]) for n in range(24)]
    with ThreadPoolExecutor(3) as threads:
        together = list(threads.map(lambda job: samebits.compile(*job).text, jobs))
    assert together == [samebits.compile(*job).text for job in jobs]


def test_a_script_without_a_main_guard_may_fork_and_use_all_cores(tmp_path):
    script = """
expected = samebits.compile(SOURCE, "sm_80").text
child = os.fork()
results = samebits.compile_many([SOURCE] * 12 + ["nonsense"], "sm_80", jobs=2)
good = {result.text for result in results[:-1]} == {expected} and results[-1].line == 1
if child:
    os.waitpid(child, 0)
print(good)
"""
    assert run_script(tmp_path, script) == "True\nTrue\n"


def test_compiling_loads_nothing_heavy(tmp_path):
    script = """
import sys
samebits.compile(SOURCE, "gfx942")
print(*{"numpy", "bitwuzla", "llvmlite", "triton", "yaml", "dataclasses"} & set(sys.modules))
"""
    assert run_script(tmp_path, script) == "\n"


def test_the_output_depends_on_neither_history_nor_hash_order():
    path = CORPUS / "amdgcn" / "triton_swiglu_bf16.ll"
    command = [sys.executable, "-m", "samebits", "compile", path]
    expected = samebits.compile(Path(path)).text
    for seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": seed}
        assert subprocess.check_output(command, env=environment, text=True) == expected


def test_calls_are_numbered_afresh_in_each_module():
    calling = "declare void @g() define void @f() { call void @g() ret void }"
    assert samebits.compile(calling, "sm_80").text == samebits.compile(calling, "sm_80").text


def test_a_fork_may_come_while_another_thread_is_at_work(tmp_path):
    script = """
import signal, threading
import llvmlite.binding as llvm
from samebits.ir import module
from samebits.evaluate import jit

def hold(*arguments):
    with llvm.ffi.lib._lock:
        held.set()
        threading.Event().wait()

held, split_body, module.split_body = threading.Event(), module.split_body, hold
threading.Thread(target=samebits.compile, args=(SOURCE, "sm_80"), daemon=True).start()
held.wait()
module.split_body = split_body
if os.fork() == 0:
    signal.alarm(60)
    print(samebits.compile(SOURCE, "sm_80").target, bool(jit.host().name), flush=True)
    os._exit(0)
os.wait()
os._exit(0)
"""
    quiet = "import warnings\nwarnings.simplefilter('ignore', DeprecationWarning)\n"
    assert run_script(tmp_path, quiet + script) == "sm_80 True\n"
