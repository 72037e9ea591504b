#!/usr/bin/env python3
"""What reading stacks costs the watched program and sparktop. docs/benchmarks.md has the method.

Usage: stack-cost.py SPARKTOP [slowdown|deadlock|threads|tasks]...

It builds clinic/unmodified, and needs Go, g++, gdb and perf. Run nothing else meanwhile.
"""

import contextlib
import json
import os
import signal
import statistics
import subprocess
import sys
import time

SPARKTOP = os.path.abspath(sys.argv[1])
ROOT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
SOURCES, BUILT = f"{ROOT}/clinic/unmodified", os.environ.get("BUILT", f"{ROOT}/target/unmodified")
RUST, GO, LARGE = f"{BUILT}/release/unmodified", f"{BUILT}/goroutines", f"{BUILT}/large"
QUIET = dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
ROUNDS = int(os.environ.get("ROUNDS", 7))


def build():
    cargo = f"cargo rustc -q --release --target-dir {BUILT}"
    # The C++ library's types, over and over, stand for the rest of a large program.
    padding = f"""echo '#include <bits/stdc++.h>' | g++ -std=c++20 -g -fno-eliminate-unused-debug-types -xc++ -c - -o {BUILT}/types.o
        copies=$((200000000 / $(size -A {BUILT}/types.o | awk '/debug_info/ {{print $2}}')))
        {cargo} -- $(yes -- -Clink-arg={BUILT}/types.o | head -$copies) -Clink-arg=-lstdc++ && cp {RUST} {LARGE}"""
    script = f"mkdir -p {BUILT}; [ -e {LARGE} ] || {{ {padding}; }}; {cargo}; go build -o {GO} goroutines.go"
    subprocess.run(["sh", "-ec", script], cwd=SOURCES, check=True)


@contextlib.contextmanager
def running(*words, **streams):
    process = subprocess.Popen(map(str, words), text=True, **(streams or {"stdout": subprocess.PIPE}))
    try:
        yield process
    finally:
        process.send_signal(signal.SIGINT)
        process.wait()


def usage(pid):
    """CPU seconds, and the peak of resident megabytes."""
    cpu = sum(int(open(f"/proc/{pid}/task/{tid}/schedstat").read().split()[0]) for tid in os.listdir(f"/proc/{pid}/task"))
    return cpu / 1e9, int(open(f"/proc/{pid}/status").read().split("VmHWM:")[1].split()[0]) / 1000


def viewer_cost(pid, seconds=12):
    with running(SPARKTOP, "attach", pid, "--format", "text", **QUIET) as viewer:
        time.sleep(4)
        before, _ = usage(viewer.pid)
        time.sleep(seconds)
        after, peak = usage(viewer.pid)
    return f"attach takes {(after - before) / seconds:.1%} of a core and {peak:.0f} MB"


def slowdown():
    """The watchers take turns on one process, and have the other core."""
    watchers = {
        "nobody": "sleep 99",
        "sparktop": f"{SPARKTOP} attach PID --format text",
        "perf": "perf record -F 99 --call-graph dwarf -o /dev/null -p PID",
    }
    for case in ["compute", "switch"]:
        paces = {name: [] for name in watchers}
        with running("taskset", "-c", 0, RUST, case, "cured") as program:
            for _ in range(ROUNDS):
                for name, words in watchers.items():
                    with running("taskset", "-c", 1, *words.replace("PID", str(program.pid)).split(), **QUIET):
                        paces[name].append(statistics.mean([float(program.stdout.readline()) for _ in range(3)][1:]))
        for name in ["sparktop", "perf"]:
            losses = sorted(1 - watched / alone for watched, alone in zip(paces[name], paces["nobody"]))
            print(f"{case}: {name} slows it by {statistics.median(losses):.1%} ({losses[0]:.1%} to {losses[-1]:.1%})")


def timed(*words):
    began = time.monotonic()
    text = subprocess.run(map(str, words), capture_output=True, text=True).stdout
    return time.monotonic() - began, text


def deadlock():
    print(subprocess.check_output(f"size -A {LARGE} | grep debug_info", shell=True, text=True).strip())
    for case, function in [("workers", "reprice"), ("outage", "refund")]:
        with running(LARGE, case, "sick") as program:
            time.sleep(2)
            for words in [[SPARKTOP, "why", program.pid], ["gdb", "-batch", "-ex", "thread apply all bt", "-p", program.pid]]:
                runs = [timed(*words) for _ in range(3)]
                print(f"{case}: {os.path.basename(words[0])} takes {statistics.median(it[0] for it in runs):.2f} s, and names the function: {function in runs[0][1]}")
    with running(LARGE, "outage", "cured") as program:
        print("the same server, healthy and under load:", viewer_cost(program.pid))


def threads():
    with running(RUST, "pool", "cured", 2000) as program:
        print("2,000 threads:", viewer_cost(program.pid))


def tasks():
    for name, path in [("tasks", RUST), ("goroutines", GO)]:
        for count in [100_000, 1_000_000]:
            with running(path, "crowd", "cured", count) as program:
                program.stdout.readline()
                time.sleep(2)
                frame = json.loads(timed(SPARKTOP, "why", program.pid, "--format", "json", "--duration", 2 + count / 100_000)[1])
                listed, cost = sum(it["count"] for it in frame["tasks"]), frame["stacks"]["tasks_cost_ns"] / 1e6
                print(f"{listed:,} {name} are read in {cost:.0f} ms;", viewer_cost(program.pid, 20) if count < 500_000 else viewer_cost(program.pid, 4).split(" and ")[1])


build()
for part in sys.argv[2:] or ["slowdown", "deadlock", "threads", "tasks"]:
    globals()[part]()
