#!/usr/bin/env python3
"""Counts the findings' hits and false alarms on the programs in clinic/.

    scripts/findings.py record SPARKTOP FOLDER --clinic CLINIC
    scripts/findings.py judge SPARKTOP FOLDER

`record` makes the recordings that FOLDER lacks, and needs Go and GHC. `judge` runs no program, so
it can try new thresholds on old recordings. Build CLINIC with RUSTFLAGS="--cfg tokio_unstable" to
include Tokio's blocking pool.
"""

import argparse, json, os, re, subprocess, sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCES = Path(__file__).resolve().parent.parent / "clinic"
RECORDING = re.compile(r"(.+)-(sparktop|tokio|go|ghc)-(sick|cured|well)-\d+")


def output(*command):
    # Linux shares the CPUs out by session, and programs that run at once should not split one share.
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, start_new_session=True
    )
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout


def programs(clinic, built):
    """Builds the Go and Haskell files, and gives each program's name and command."""
    built.mkdir(parents=True, exist_ok=True)
    output("go", "build", "-o", built / "clinic-go", SOURCES / "clinic.go")
    flags = ["-O", "-threaded", "-eventlog", "-rtsopts", "-outputdir", built]
    output("ghc", *flags, "-o", built / "clinic-ghc", SOURCES / "Clinic.hs")
    commands = {it: [clinic, it] for it in ["sparktop", "tokio"]}
    commands |= {it: [built / f"clinic-{it}"] for it in ["go", "ghc"]}
    for runtime, command in commands.items():
        for arguments in map(str.split, output(*command).splitlines()):
            yield f"{arguments[0]}-{runtime}-{arguments[1]}", command + arguments


def record(options):
    def record_one(name, command):
        if (options.folder / f"{name}.jsonl").exists():
            return
        partial = options.folder / f"{name}.partial"
        flags = ["--format", "text", "--interval", options.interval, "--overwrite"]
        if "-ghc-" in name:  # Only a saved eventlog has ready waits.
            flags += ["--trace", options.folder / f"{name}.eventlog"]
        output(options.sparktop, "run", "--record", partial, *flags, "--", *command)
        partial.rename(options.folder / f"{name}.jsonl")

    chosen = programs(options.clinic, options.folder / "built")
    chosen = [it for it in chosen if re.search(options.only, it[0])]
    # These would starve whatever ran beside them.
    greedy = [it for it in chosen if re.fullmatch("cpu-starved.*sick", it[0])]
    for run in range(1, options.runs + 1):
        for batch in [it for it in chosen if it not in greedy], greedy:
            with ThreadPoolExecutor(options.jobs) as pool:
                list(pool.map(lambda it: record_one(f"{it[0]}-{run}", it[1]), batch))
            print(f"run {run}: load average {os.getloadavg()[0]:.1f}", file=sys.stderr)


def kinds_found(sparktop, recording):
    # A report in JSON is of one source, and the kernel's view of a program is a source of its own.
    sources = {json.loads(line)["source"]["id"] for line in recording.read_text().splitlines()}
    inputs = [[recording, "--source", source] for source in sources]
    inputs += [[it] for it in [recording.with_suffix(".eventlog")] if it.exists()]
    frames = (json.loads(output(sparktop, "report", "--format", "json", *it)) for it in inputs)
    return {finding["kind"] for frame in frames for finding in frame.get("findings", [])}


def judge(options):
    cases = defaultdict(lambda: defaultdict(list))
    for recording in sorted(options.folder.glob("*.jsonl")):
        if (name := RECORDING.fullmatch(recording.stem)) and re.search(options.only, name[0]):
            case, runtime, health = name.groups()
            found = kinds_found(options.sparktop, recording)
            cases[case, runtime][health].append(found)
            if found != ({case.split(".")[0]} if health == "sick" else set()):
                print(f"{recording.name}: {', '.join(sorted(found)) or 'missed'}", file=sys.stderr)
    if not cases:
        sys.exit(f"{options.folder} has no such recordings")

    def share(runs, counts):
        return f"{sum(map(counts, runs))}/{len(runs)}" if runs else ""

    def listed(runs, but=None):
        counts = Counter(kind for found in runs for kind in found if kind != but)
        return ", ".join(f"`{kind}` {count}" for kind, count in sorted(counts.items()))

    print("| Program | On | Sick: found | Sick: also | Cured or healthy: any finding | Which |")
    print("|---|---|---|---|---|---|")
    for (case, runtime), runs in cases.items():
        kind, sick, well = case.split(".")[0], runs["sick"], runs["cured"] + runs["well"]
        hits = share(sick, lambda found: kind in found)
        cells = [f"`{case}`", runtime, hits, listed(sick, kind), share(well, bool), listed(well)]
        print(f"| {' | '.join(cells)} |")


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("action", choices=["record", "judge"])
parser.add_argument("sparktop")
parser.add_argument("folder", type=Path)
parser.add_argument("--clinic", default="target/release/clinic", help="the binary of clinic/")
parser.add_argument("--only", default="", help="a pattern for names such as serial-go-sick")
parser.add_argument("--runs", type=int, default=10, help="runs of each program")
parser.add_argument("--jobs", type=int, default=1, help="programs at a time")
parser.add_argument("--interval", default="250ms", help="the time between frames")
options = parser.parse_args()
{"record": record, "judge": judge}[options.action](options)
