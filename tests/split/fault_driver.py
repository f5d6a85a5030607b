"""Runs the real command line again and again, with a fault at a chosen step of each run.

A step is any call that changes the file system or starts a program, as Python's audit hooks
report them. Each line of input is a JSON request; each run is a fork, to spare the start-up.
"""

import contextlib
import errno
import importlib
import json
import os
import resource
import signal
import sys
import threading
import traceback

from buildaudit.cli.main import main

EVENTS = {
    *("os.mkdir", "os.link", "os.rename", "os.remove", "os.rmdir", "os.symlink"),
    *("os.chmod", "os.chown", "os.utime", "os.setxattr", "os.removexattr"),
    *("os.fsync", "fcntl.flock", "subprocess.Popen"),
}


def fail(_event):
    raise OSError(errno.EIO, os.strerror(errno.EIO))


def fill_disk(_event):
    """From here on no file grows past a few bytes, in this process or in an objcopy."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))


FAULTS = {
    "kill": lambda _event: os.kill(os.getpid(), signal.SIGKILL),
    "interrupt": lambda _event: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT),
    "fail": fail,
    "full": fill_disk,
}


def run_with_fault(request, log):
    steps = iter(range(10**6))

    def hook(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if event in EVENTS or (writes and not isinstance(arguments[0], int)):
            os.write(log, json.dumps([event, *map(str, arguments[:2])]).encode() + b"\n")
            if next(steps) == request["step"]:
                FAULTS[request["fault"]](event)

    def fsync(descriptor, real=os.fsync):
        sys.audit("os.fsync", os.readlink(f"/proc/self/fd/{descriptor}"))
        real(descriptor)

    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    os.chdir(request["cwd"])
    os.fsync = fsync
    sys.argv = ["buildaudit", "split", *request["arguments"]]
    sys.addaudithook(hook)
    try:
        main()
    except SystemExit as end:
        for thread in set(threading.enumerate()) - {threading.main_thread()}:
            with contextlib.suppress(RuntimeError):  # one that never started
                thread.join()  # as Python does when it exits
        os._exit(end.code)
    finally:
        os.write(log, json.dumps(["crash", traceback.format_exc()]).encode() + b"\n")
        os._exit(99)


def serve():
    sys.dont_write_bytecode = True
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    for module in ("cli.split", "report.split", "split.run", "split.package", "split.sources"):
        importlib.import_module(f"buildaudit.{module}")
    for line in sys.stdin:
        reader, writer = os.pipe()
        if not (child := os.fork()):
            run_with_fault(json.loads(line), writer)
        os.close(writer)
        with open(reader) as log:
            steps = [json.loads(step) for step in log]
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        print(json.dumps({"status": status, "steps": steps}), flush=True)


if __name__ == "__main__":
    serve()
