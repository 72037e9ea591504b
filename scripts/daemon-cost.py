#!/usr/bin/env python3
"""Measures what `sparktop daemon` costs with so many programs, and prints a Markdown table.

    cargo build --release && scripts/daemon-cost.py target/release/sparktop 100 1000

With --everywhere the daemon searches /proc, as a service does, and so also collects whatever else
publishes. `unshare --mount-proc --pid --net --fork` keeps that out.
"""

import argparse
import os
import re
import resource
import subprocess
import tempfile
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path

# One burst fills the counters and histograms. Then the program leaves the CPU to the daemon.
PROGRAM = "watch bursty -p 4 --gap-ms 3600000 --interval 1h --format text".split()
SCRAPE_SECONDS = 15
COLUMNS = ["programs", "% of a core", "µs per frame", "peak MB", "scrape, ms", "series",
           "slowest find, s", "frames lost"]
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def start(stack, command, environment, **streams):
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, **streams)
    stack.callback(process.wait)
    stack.callback(process.kill)
    return process


def wait_for(log, pattern, times=1):
    deadline = time.monotonic() + 120
    while len(found := re.findall(pattern, log.read_text())) < times:
        if time.monotonic() > deadline:
            raise SystemExit(f"no `{pattern}` in:\n{log.read_text()[-2000:]}")
        time.sleep(0.01)
    return found[0]


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def usual_file_limit():
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))


def measure(binary, count, scrapes, everywhere):
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        environment, log = {"SPARKTOP_DIR": str(root / "sockets")}, root / "log"
        daemon = start(stack, [binary, "daemon", "--listen", "0", "--store", root / "store"],
                       {} if everywhere else environment,
                       stderr=stack.enter_context(log.open("w")), preexec_fn=usual_file_limit)
        address = wait_for(log, r"listening on (\S+)\n")

        def add_program():
            return start(stack, [binary, *PROGRAM], environment, stderr=subprocess.DEVNULL)

        def scrape():
            page = HTTP.open(f"{address}/metrics").read().decode()
            own = re.findall(r"^sparktop_daemon_(\w+) (\d+)$", page, re.MULTILINE)
            return page, {name: int(value) for name, value in own}

        for _ in range(count - 10):
            add_program()
        wait_for(log, "is being collected", count - 10)
        finds = []
        for _ in range(10):
            began = time.monotonic()
            wait_for(log, rf"\(pid {add_program().pid}\) is being collected")
            finds.append(time.monotonic() - began)

        _, before = scrape()
        began, cpu, scrape_times = time.monotonic(), cpu_seconds(daemon.pid), []
        for _ in range(scrapes):
            time.sleep(SCRAPE_SECONDS)
            asked = time.monotonic()
            page, after = scrape()
            scrape_times.append(time.monotonic() - asked)
        cpu, wall = cpu_seconds(daemon.pid) - cpu, time.monotonic() - began
        assert after["sources"] == count, after
        frames = after["frames_stored_total"] - before["frames_stored_total"]
        peak_kib = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{daemon.pid}/status").read_text())[1])
        return [count, f"{100 * cpu / wall:.1f}", round(1e6 * cpu / frames),
                round(peak_kib * 1024 / 1e6), round(1e3 * max(scrape_times)),
                page.count("\nsparktop_"), f"{max(finds):.2f}", after["frames_lost_total"]]


def main():
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("counts", type=int, nargs="+", help="numbers of programs, from 11")
    parser.add_argument("--scrapes", type=int, default=2, help="how many to measure over")
    parser.add_argument("--everywhere", action="store_true")
    options = parser.parse_args()
    print("|", " | ".join(COLUMNS), "|\n|" + " --- |" * len(COLUMNS), flush=True)
    for count in options.counts:
        row = measure(options.binary, count, options.scrapes, options.everywhere)
        print("|", " | ".join(map(str, row)), "|", flush=True)


if __name__ == "__main__":
    main()
