#!/usr/bin/env python3
"""axum on sparktop beside axum on Tokio: under wrk, flat out, and at a fixed rate with a handler that
sometimes blocks. Words on the command line pick `flat` or `fixed`."""

import contextlib
import os
import pathlib
import re
import statistics
import subprocess
import sys
import tempfile
import time

CRATE = pathlib.Path(__file__).parent.parent / "workloads/headline"
TARGET = pathlib.Path(os.environ.get("CARGO_TARGET_DIR", CRATE / "target"))

# A thousand connections that each pause for half a second on average. The requests that block are the slowest 0.1%.
PACED = """
function delay() return math.random(0, 1000) end
function done(summary, latency) print(summary.requests, latency:percentile(99 * 0.999)) end
"""


@contextlib.contextmanager
def server(runtime):
    """Gives its URL, and a way to read its CPU time in µs."""
    with subprocess.Popen([TARGET / "release/server", runtime], stdout=subprocess.PIPE, text=True) as process:
        # The kernel's id of the clock of that process's CPU time.
        clock = ~process.pid << 3 | 2
        try:
            yield f"http://{process.stdout.readline().strip()}", lambda: time.clock_gettime(clock) * 1e6
        finally:
            process.terminate()


def flat(runtime):
    with server(runtime) as (url, cpu):
        before = cpu()
        report = subprocess.check_output(["wrk", "-t1", "-c64", "-d2s", "--latency", url + "/users/7"], text=True)
        used = cpu() - before
    assert "Non-2xx" not in report and "errors" not in report, report
    requests = int(re.search(r"(\d+) requests in", report)[1])
    p99, unit = re.search(r"99%\s+([\d.]+)(\w+)", report).groups()
    return {"CPU µs a request": used / requests, "wall µs a request": 2e6 / requests, "p99 ms": float(p99) * {"us": 1e-3, "ms": 1, "s": 1e3}[unit]}


def fixed(runtime):
    with server(runtime) as (url, cpu), tempfile.NamedTemporaryFile("w") as script:
        print(PACED, file=script, flush=True)
        before = cpu()
        report = subprocess.check_output(["wrk", "-t1", "-c1000", "-d8s", "-s", script.name, url + "/mixed"], text=True)
        used = cpu() - before
    assert "Non-2xx" not in report and "errors" not in report, report
    requests, p99_us = map(float, report.split()[-2:])
    return {"requests a second": requests / 8, "p99 ms of the others": p99_us / 1e3, "CPU µs a request": used / requests}


def compare(load, runs):
    turns = [{runtime: load(runtime) for runtime in ["sparktop", "tokio"][:: 1 - turn % 2 * 2]} for turn in range(runs)]
    for measure in turns[0]["tokio"]:
        ours, theirs = ([turn[runtime][measure] for turn in turns] for runtime in ["sparktop", "tokio"])
        ratios = [one / other for one, other in zip(ours, theirs)]
        cells = [f"{statistics.median(it):.3g}" for it in [ours, theirs, ratios]]
        print(f"| {load.__name__} | {measure} | {' | '.join(cells)} | {min(ratios):.3g} to {max(ratios):.3g} |", flush=True)


subprocess.run(["cargo", "build", "--quiet", "--release", "--bin", "server"], cwd=CRATE, check=True)
print("| load | measure | sparktop | Tokio | ÷ Tokio | range |\n|---|---|---|---|---|---|")
for load, runs in [(flat, 9), (fixed, 3)]:
    if load.__name__ in sys.argv[1:] or not sys.argv[1:]:
        compare(load, runs)
