#!/usr/bin/env python3
"""Counts what `diff` calls a change between runs of one program: diff-noise.py SPARKTOP FOLDER

FOLDER is from `findings.py record`. Each run of a healthy program is compared with the next.
"""
import json, subprocess, sys
from collections import Counter
from pathlib import Path

sparktop, folder = sys.argv[1], Path(sys.argv[2])
pairs, verdicts, changed = 0, Counter(), Counter()
for a in folder.glob("healthy.*.jsonl"):
    program, run = a.stem.rsplit("-", 1)
    if (b := folder / f"{program}-{int(run) + 1}.jsonl").exists():
        command = [sparktop, "diff", a, b, "--format", "json"]
        measures = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["measures"]
        pairs += 1
        verdicts.update(it["verdict"] for it in measures)
        changed.update(it["name"] for it in measures if it["verdict"] == "changed")
print(f"{pairs} pairs, {verdicts.total()} measures:", dict(verdicts.most_common()))
print("changed:", dict(changed.most_common()))
