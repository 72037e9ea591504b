#!/usr/bin/env python3
"""Replays an eventlog in a 200x60 terminal, and times the Timeline tab's redraws at every zoom.

    scripts/timeline-cost.py target/release/sparktop big.eventlog
"""

import fcntl
import os
import pty
import re
import select
import statistics
import struct
import sys
import termios
import time

binary, log = sys.argv[1:]
started = time.monotonic()
pid, terminal = pty.fork()
if pid == 0:
    fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 60, 200, 0, 0))
    os.execve(binary, [binary, "replay", log], os.environ | {"TERM": "xterm", "COLORTERM": "truecolor"})


def press(keys, quiet=0.1):
    """Gives what was drawn, and the time from the keys to its last byte."""
    sent, drawn, last = time.monotonic(), b"", None
    os.write(terminal, keys)
    while select.select([terminal], [], [], quiet if drawn else 1)[0]:
        drawn += os.read(terminal, 1 << 20)
        last = time.monotonic() - sent
    return drawn.decode(errors="replace"), last


def repaint_until(pattern):
    while not (found := re.search(pattern, press(b"\x0c", 0.02)[0])):
        time.sleep(0.1)
    return found


select.select([terminal], [], [])
repaint_until("quit")
print(f"first screen after {time.monotonic() - started:.2f} s")
os.write(terminal, b" 6")
events = repaint_until(r"(\S+) events ·")[1]
print(f"{events} events in {os.path.getsize(log) / 1e6:.0f} MB indexed after {time.monotonic() - started:.1f} s")
# Until the frames are all read, the screen also redraws by itself.
repaint_until(r"(?s)\A(?!.*\d:\d\d…).*quit")
times = [press(key)[1] for key in [b"+", b"]", b"["] * 24 + [b"L", b"I", b"a"]]
times = [seconds * 1e3 for seconds in times if seconds]
print(f"{len(times)} redraws: median {statistics.median(times):.1f} ms, slowest {max(times):.1f} ms")
with open(f"/proc/{pid}/status") as status:
    print("peak memory:", int(re.search(r"VmHWM:\s*(\d+)", status.read())[1]) * 1024 // 10**6, "MB")
os.write(terminal, b"q")
try:
    while os.read(terminal, 1 << 20):
        pass
except OSError:
    pass
os.waitpid(pid, 0)
