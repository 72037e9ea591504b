#!/usr/bin/env python3
"""Measures reading a large eventlog: eventlog-cost.py SPARKTOP MEGABYTES [--peer]

It makes a log of that size, in which three capabilities run short threads and collect garbage, and
a fourth has one block that comes last. With --peer, `ghc-events validate threads` reads it too.
"""
import os
import struct
import subprocess
import sys
import tempfile
import time

SIZES = {0: 4, 1: 4, 2: 10, 8: 6, 9: 0, 10: 0, 11: 0, 18: 14}
THREADS_PER_BLOCK = 15_000
# A thread is created, runs and blocks, is woken, and runs to its end.
THREAD = struct.Struct(">HQI HQI HQIHI HQIH HQI HQIHI")


def block(capability, start, first_thread, threads):
    def life(number):
        at, it = start + 1000 * number, first_thread + number
        return THREAD.pack(0, at, it, 1, at + 50, it, 2, at + 300, it, 7, 0, 8, at + 400, it,
                           capability, 1, at + 500, it, 2, at + 900, it, 5, 0)

    end = start + 1000 * threads
    events = b"".join(map(life, range(threads)))
    events += struct.pack(">HQHQHQ", 11, end, 9, end + 10, 10, end + 900)
    return struct.pack(">HQIQH", 18, start, 24 + len(events), end + 900, capability) + events


def write(file, size):
    file.write(b"hdrbhetb")
    for kind in SIZES.items():
        file.write(b"etb\0" + struct.pack(">HHII", *kind, 0, 0) + b"ete\0")
    file.write(b"hetehdredatb")
    blocks = 0
    while file.tell() < size:
        start = blocks // 3 * 1000 * (THREADS_PER_BLOCK + 1) + blocks % 3 * 7
        file.write(block(blocks % 3, start, 2 + blocks * THREADS_PER_BLOCK, THREADS_PER_BLOCK))
        blocks += 1
    file.write(block(3, 0, 1, 1) + b"\xff\xff")
    file.flush()
    return blocks * THREADS_PER_BLOCK + 1


def measure(name, command, expected):
    with tempfile.TemporaryFile() as output:
        start = time.monotonic()
        child = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.monotonic() - start
        output.seek(0)
        assert status == 0 and any(expected.encode() in line for line in output), name
    cpu = usage.ru_utime + usage.ru_stime
    print(f"{name}: {seconds:.2f} s, {cpu:.2f} s of CPU, {usage.ru_maxrss / 1024:.0f} MB", flush=True)
    return seconds


with tempfile.NamedTemporaryFile() as log:
    sparktop, threads = sys.argv[1], write(log, int(sys.argv[2]) * 10**6)
    print(f"{log.tell() / 1e6:.0f} MB, {6 * threads:,} events of threads")
    count, json = f'"tasks.completed":{threads},', ["--format", "json"]
    ours = measure("report", [sparktop, "report", log.name, *json], count)
    measure("replay", [sparktop, "replay", log.name, *json], count)
    if "--peer" in sys.argv:
        peer = measure("ghc-events", ["ghc-events", "validate", "threads", log.name], "Valid event")
        print(f"report is {peer / ours:.0f} times as fast")
