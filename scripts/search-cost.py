#!/usr/bin/env python3
"""search-cost.py SPARKTOP: times `findings` on a day of 100 programs.

A daemon records 300 frames of the workload `hog`, as many as it stores in ten minutes. That segment is linked under
14,400 names. One in ten gets its findings, moved to its own time and program, and the others have none.
"""

import json
import os
import pathlib
import resource
import shutil
import subprocess
import sys
import tempfile
import time

sparktop = os.path.abspath(sys.argv[1])


def search(*options):
    began = time.monotonic()
    lines = subprocess.run([sparktop, "findings", "--store", "day", *options], check=True, capture_output=True).stdout
    return f"{time.monotonic() - began:.2f} s for {len(lines.splitlines())} lines"


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    os.environ["SPARKTOP_DIR"] = f"{folder}/sockets"
    with subprocess.Popen([sparktop, *"daemon --listen 0 --store real --interval 30ms".split()], stderr=subprocess.DEVNULL) as daemon:
        subprocess.run([sparktop, *"watch hog -p 2 --duration 9.5s".split()], check=True, capture_output=True)
        daemon.terminate()
    segment = max(pathlib.Path("real").glob("*.v1"), key=lambda it: it.stat().st_size)
    real = (pathlib.Path("real/findings") / segment.stem).read_text()
    os.makedirs("day/findings")
    now = int(time.time() * 1000)
    for program in range(100):
        for part in range(144):
            start = now - (144 - part) * 600_000
            name, index = f"{start:013}-{program:016x}", json.loads(real)
            os.link(segment, f"day/{name}.v1")
            index["source"].update(id=f"{program:016x}", name=f"program-{program}")
            for finding in index["findings"]:
                for end in ("from", "until"):
                    finding[f"{end}_unix_ms"] = start + finding[f"{end}_ns"] // 10**6
                    finding[f"{end}_ns"] += part * 600 * 10**9
            pathlib.Path(f"day/findings/{name}").write_text(json.dumps(index) if (program + part) % 10 == 0 else "")
    print("text:", search())
    print("json:", search("--format", "json"))
    print("peak:", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1000, "MB")
    shutil.rmtree("day/findings")
    print("ten minutes, with no index:", search("--from", "9m ago"))
