"""What a compile or a call on one thread does to the rest of its process."""

import os
import subprocess
import sys

import pytest

PRELUDE = '''
import ctypes, os, signal, sys, threading, time
import numpy as np
import matlower as ml

TEXT = """define void @f(ptr %p) {
  %a = load <4096 x float>, ptr %p, align 4
  %s = call <4096 x float> @llvm.matrix.multiply(<4096 x float> %a, <4096 x float> %a, i32 64, i32 64, i32 64)
  store <4096 x float> %s, ptr %p, align 4
  ret void
}"""

def compile_once():
    return ml.Module.parse(TEXT).compile()["f"]

def keep_doing(work, threads=2):
    def loop():
        while True:
            work()
    for _ in range(threads):
        threading.Thread(target=loop, daemon=True).start()
'''


def run(script):
    return subprocess.run(
        [sys.executable, "-c", PRELUDE + script],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
        timeout=100,
    )


def check(script):
    done = run(script)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "work",
    [
        "compile_once",
        "ml.Module.parse(TEXT).plan",
        "lambda f=compile_once(): f(np.zeros(4096, np.float32))",
    ],
)
def test_exit_while_daemon_threads_work(work):
    # A slow finalizer gives the threads time to ask for the GIL.
    check(f"""
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.1)
slow = Slow()
keep_doing({work})
time.sleep(0.1)
""")


def test_fork_during_the_first_compile():
    check("""
def trial():
    thread = threading.Thread(target=compile_once)
    thread.start()
    children = []
    while thread.is_alive() and len(children) < 8:
        time.sleep(0.0005)
        if (child := os.fork()) == 0:
            signal.alarm(20)
            compile_once()
            os._exit(0)
        children.append(child)
    return sum(os.waitpid(child, 0)[1] != 0 for child in children)

for _ in range(10):
    if (process := os.fork()) == 0:
        os._exit(trial())
    assert os.waitpid(process, 0)[1] == 0
""")


# A handler such as a JVM or a garbage collector has, which needs the fault's address.
LAZY_PAGE = '''
code = ml.Module.parse("""
@page = global ptr null
declare ptr @mmap(ptr, i64, i32, i32, i32, i64)
declare i32 @mprotect(ptr, i64, i32)
declare i32 @sigaction(i32, ptr, ptr)
declare void @_exit(i32)
@action = constant {ptr, [16 x i64], i32, ptr} {ptr @on_fault, [16 x i64] zeroinitializer, i32 4, ptr null}
define void @on_fault(i32 %signal, ptr %info, ptr %context) {
  %field = getelementptr i8, ptr %info, i64 16
  %address = load ptr, ptr %field
  %page = load ptr, ptr @page
  %is_ours = icmp eq ptr %address, %page
  br i1 %is_ours, label %open, label %wrong
open:
  call i32 @mprotect(ptr %page, i64 4096, i32 3)
  ret void
wrong:
  call void @_exit(i32 3)
  unreachable
}
define void @install() {
  %page = call ptr @mmap(ptr null, i64 4096, i32 0, i32 34, i32 -1, i64 0)
  store ptr %page, ptr @page
  call i32 @sigaction(i32 11, ptr @action, ptr null)
  ret void
}
define void @touch() {
  %page = load ptr, ptr @page
  call i32 @mprotect(ptr %page, i64 4096, i32 0)
  store volatile i8 1, ptr %page
  ret void
}""").executable()
install, touch = (ctypes.CFUNCTYPE(None)(code.address(n)) for n in ("install", "touch"))
'''


def test_other_threads_keep_their_fault_handler():
    check(f"""{LAZY_PAGE}
install()
keep_doing(touch, 1)
for _ in range(10):
    compile_once()
os._exit(0)
""")


def test_handler_installed_during_a_call_stays():
    check(f"""{LAZY_PAGE}
caller = ml.Module.parse(f'''define void @f() {{{{
  call void inttoptr (i64 {{code.address("install")}} to ptr)()
  ret void
}}}}''')
caller.compile()["f"]()
touch()
""")


@pytest.mark.parametrize(
    "fault, number", [("ctypes.string_at(8)", 11), ("os.abort()", 6)]
)
def test_fault_on_another_thread_still_ends_the_process(fault, number):
    done = run(f"""
import resource
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
sleeper = ml.Module.parse('''declare i32 @sleep(i32)
define void @f() {{
  call i32 @sleep(i32 60)
  ret void
}}''')
keep_doing(sleeper.compile()["f"], 1)
time.sleep(0.1)
{fault}
""")
    assert done.returncode == -number
