#!/usr/bin/env python3
"""Measures what it costs to watch a process of many threads.

Usage: scripts/thread-cost.py BINARY [THREADS] [SECONDS]

Each thread wakes ten times a second, so that every one has to be read in full.
"""

import fcntl, os, pty, struct, subprocess, sys, termios, threading

PROGRAM = """
import sys, threading, time
def doze():
    while True: time.sleep(0.1)
threading.stack_size(1 << 16)
for _ in range(int(sys.argv[1])): threading.Thread(target=doze, daemon=True).start()
print(flush=True)
sys.stdin.read()
"""


def drain(terminal):
    try:
        while os.read(terminal, 1 << 16):
            pass
    except OSError:
        pass


def cost(binary, pid, seconds, form):
    """The percentage of a core, start and summary included."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 120, 0, 0))
    command = [binary, "attach", str(pid), "--duration", f"{seconds}s", "--format", form]
    viewer = subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, env={"TERM": "xterm"}
    )
    os.close(theirs)
    threading.Thread(target=drain, args=[ours], daemon=True).start()
    _, status, usage = os.wait4(viewer.pid, 0)
    assert status == 0, f"{command} failed"
    return 100 * (usage.ru_utime + usage.ru_stime) / seconds


def main(binary, threads=2000, seconds=20):
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", PROGRAM, str(threads)], stdin=pipe, stdout=pipe) as it:
        it.stdout.readline()
        for form in ["tui", "json"]:
            print(f"{form}: {cost(binary, it.pid, int(seconds), form):.1f}% of a core")


if __name__ == "__main__":
    main(*sys.argv[1:])
