#!/usr/bin/env python3
"""Measures reading a day's recording: recording-cost.py SPARKTOP

It repeats one real frame of `mixed` 350,000 times with rising times, through `gzip -1`.
"""
import fcntl, json, os, pty, re, select, struct, subprocess, sys, tempfile, termios, time

FRAMES, INTERVAL_NS = 350_000, 250_000_000
sparktop = sys.argv[1]


def write(file):
    watch = [sparktop, "watch", "mixed", "-p", "2", "--duration", "2s", "--format", "json"]
    frame = json.loads(subprocess.run(watch, capture_output=True, check=True).stdout.splitlines()[-2])
    del frame["seq"], frame["elapsed_ns"]
    rest = json.dumps(frame, separators=(",", ":"))[1:].encode()
    with subprocess.Popen(["gzip", "-1"], stdin=subprocess.PIPE, stdout=file) as gzip:
        for seq in range(FRAMES):
            gzip.stdin.write(b'{"seq":%d,"elapsed_ns":%d,%s\n' % (seq, seq * INTERVAL_NS, rest))


def report(path):
    start = time.monotonic()
    child = subprocess.Popen([sparktop, "report", path, "--format", "json"], stdout=subprocess.PIPE)
    assert json.load(child.stdout)["seq"] == FRAMES - 1
    usage = os.wait4(child.pid, 0)[2]
    print(f"report: {time.monotonic() - start:.1f} s, {usage.ru_maxrss / 1024:.0f} MB")


def replay(path):
    start = time.monotonic()
    pid, terminal = pty.fork()
    if pid == 0:
        fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 36, 120, 0, 0))
        os.execve(sparktop, [sparktop, "replay", path, "--speed", "10000"], os.environ | {"TERM": "xterm"})

    def seconds_until(pattern):
        drawn = b""
        while not re.search(pattern, drawn):
            if not select.select([terminal], [], [], 0.5)[0]:
                os.write(terminal, b"\x0c")
            drawn = drawn[-99:] + os.read(terminal, 1 << 16)
        return time.monotonic() - start

    first, end = seconds_until(b"quit"), seconds_until(b"ENDED")
    with open(f"/proc/{pid}/status") as status:
        peak_kb = int(re.search(r"VmHWM:\s*(\d+)", status.read())[1])
    os.close(terminal)
    os.waitpid(pid, 0)
    print(f"replay: first screen {first * 1e3:.0f} ms, the end {end:.1f} s, {peak_kb / 1024:.0f} MB")


with tempfile.NamedTemporaryFile() as day:
    write(day)
    report(day.name)
    replay(day.name)
