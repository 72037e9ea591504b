#!/usr/bin/env python3
"""top-cost.py SPARKTOP [COMMAND]...: bare sparktop beside htop, among 1,000 processes and these commands.

It needs root, htop and unshare, and runs in a pid namespace of its own, which all of them end with.
"""

import fcntl
import os
import pty
import shlex
import statistics
import struct
import subprocess
import sys
import termios
import threading
import time

SECONDS = 30


def start(command):
    """Gives the process, and the seconds until its screen had a process on it."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
    began, seen = time.monotonic(), b""
    environment = {**os.environ, "TERM": "xterm-256color", "HTOPRC": "/dev/null"}
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment, start_new_session=True)
    while b"sleep" not in seen:
        seen += os.read(ours, 1 << 16)
    first = time.monotonic() - began
    threading.Thread(target=lambda: all(iter(lambda: os.read(ours, 1 << 16), b"")), daemon=True).start()
    return process, first


def cpu_seconds(process):
    return time.clock_gettime((~process.pid << 3) | 2)


def main():
    if os.getpid() != 1:
        os.execvp("unshare", ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child", sys.executable, *sys.argv])
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    never_written, _ = os.pipe()
    for command in ["sleep 1d"] * 1000 + sys.argv[2:]:
        subprocess.Popen(shlex.split(command), stdin=never_written, **quiet)
    time.sleep(2)
    commands = {"sparktop": [sys.argv[1]], "htop": ["htop"]}
    firsts = {name: [] for name in commands}
    for name, command in list(commands.items()) * 7:
        process, first = start(command)
        firsts[name].append(first)
        process.kill()
        process.wait()
    both = {name: start(command)[0] for name, command in commands.items()}
    time.sleep(5)
    before = {name: cpu_seconds(process) for name, process in both.items()}
    time.sleep(SECONDS)
    for name, process in both.items():
        share = 100 * (cpu_seconds(process) - before[name]) / SECONDS
        print(f"{name}: first screen {1000 * statistics.median(firsts[name]):.0f} ms, {1000 * before[name]:.0f} ms of CPU in 5 s, then {share:.2f}% of a core")


main()
