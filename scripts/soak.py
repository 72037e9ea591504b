#!/usr/bin/env python3
"""Runs `tour` under the daemon, with viewers that come, stall and get killed, and signals.

Usage: scripts/soak.py BINARY [MINUTES]

It checks the laws in every frame: the program's own, each viewer's, and the daemon's history. It fails if
one is broken, if a process ends early, or if memory or descriptors grow.
"""

import json, os, random, signal, subprocess, sys, tempfile, threading, time, urllib.request

ROUTES = ["push.local", "push.share", "push.extern", "pop.local", "pop.help", "pop.steal", "pop.search"]
faults, checked = [], {"program": 0, "viewers": 0, "history": 0}


def broken_laws(frame, earlier):
    rows = [row["counters"] for row in frame["processors"]] + [frame["outside"]]
    for name, total in frame["total"].items():
        if total != sum(row.get(name, 0) for row in rows):
            yield f"{name} is not the sum of its parts"
    for row in rows:
        for route in ROUTES:
            if row.get(f"{route}.success", 0) > row.get(f"{route}.attempt", 0):
                yield f"{route} has more successes than attempts"
    if any(not 0 <= level < 1 << 62 for level in frame["gauges"].values()):
        yield "a gauge is negative"
    if earlier:
        earlier_rows = [row["counters"] for row in earlier["processors"]] + [earlier["outside"]]
        for was, now in zip(earlier_rows, rows):
            yield from (f"{name} has fallen" for name in was if now.get(name, 0) < was[name])


def check(lines, who):
    earlier = None
    for line in lines:
        if line.endswith(b"\n"):
            frame = json.loads(line)
            faults.extend(f"{who}, frame {frame['seq']}: {law}" for law in broken_laws(frame, earlier))
            earlier, checked[who] = frame, checked[who] + 1
    return earlier


def broken_laws_at_rest(frame):
    n = lambda *names: sum(frame["total"].get(it, frame["gauges"].get(it)) for it in names)
    pushes, pops = ([f"{it}.success" for it in ROUTES if it.startswith(kind)] for kind in ["push", "pop"])
    laws = {
        "pushes": n(*pushes) == n(*pops, "pop.dropped", "tasks.ready"),
        "tasks": n("tasks.spawned") == n("tasks.completed", "tasks.cancelled", "tasks.panicked", "tasks.alive"),
        "sparks": n("sparks.created")
        == n("sparks.converted", "sparks.fizzled", "sparks.pruned", "sparks.remaining"),
        "halts": n("sleep.halts") == n("sleep.cancels", "sleep.exits"),
    }
    return [f"at the end the law of {name} is broken" for name, holds in laws.items() if not holds]


def footprint(pid):
    """Resident MB and open descriptors."""
    with open(f"/proc/{pid}/statm") as statm:
        pages = int(statm.read().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6, len(os.listdir(f"/proc/{pid}/fd"))


def main(binary, minutes=30):
    folder = tempfile.TemporaryDirectory(prefix="sparktop-soak-")
    store, environment = f"{folder.name}/store", {"SPARKTOP_DIR": f"{folder.name}/sockets"}
    start = lambda *words, stderr=subprocess.DEVNULL: subprocess.Popen(
        [binary, *words], env=environment, stdout=subprocess.PIPE, stderr=stderr
    )
    checking = lambda process, who: threading.Thread(target=check, args=[process.stdout, who], daemon=True)

    daemon = start("daemon", "--listen", "0", "--store", store, "--interval", "250ms", stderr=subprocess.PIPE)
    address = daemon.stderr.readline().decode().split()[-1]
    threading.Thread(target=lambda: all(daemon.stderr), daemon=True).start()
    program, last = start("watch", "tour", "-p", "2", "--format", "json"), []
    reader = threading.Thread(target=lambda: last.append(check(program.stdout, "program")))
    reader.start()

    viewers, samples, deeds = [], {"program": [], "daemon": []}, {}
    end = time.monotonic() + 60 * float(minutes)
    try:
        while time.monotonic() < end and program.poll() is None and daemon.poll() is None:
            time.sleep(1)
            deed = random.choice(["come", "come", "stall", "go on", "kill", "kill", "signal", "scrape"])
            deed = "come" if len(viewers) < 2 else "kill" if len(viewers) > 6 else deed
            deeds[deed] = deeds.get(deed, 0) + 1
            if deed == "come":
                interval = random.choice(["50ms", "250ms", "1s"])
                viewers.append(start("attach", str(program.pid), "--format", "json", "--interval", interval))
                checking(viewers[-1], "viewers").start()
            elif deed in ["stall", "go on"]:
                random.choice(viewers).send_signal(signal.SIGSTOP if deed == "stall" else signal.SIGCONT)
            elif deed == "kill":
                viewer = viewers.pop(random.randrange(len(viewers)))
                viewer.kill()
                viewer.wait()
            elif deed == "signal":
                random.choice([program, daemon]).send_signal(signal.SIGUSR1)
            else:
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{address}/metrics").read()
            samples["program"].append(footprint(program.pid))
            samples["daemon"].append(footprint(daemon.pid))
    finally:
        for viewer in viewers:
            viewer.kill()
        for name, process in [("program", program), ("daemon", daemon)]:
            has_ended = process.poll() is not None
            process.terminate()
            if process.wait() != 0 or has_ended:
                faults.append(f"the {name} ended badly, with status {process.returncode}")
    reader.join()
    faults.extend(broken_laws_at_rest(last[0]))
    check(start("replay", store, "--format", "json").stdout, "history")

    print(f"frames checked: {checked}\ndeeds: {deeds}")
    for name, taken in samples.items():
        thirds = [taken[len(taken) * n // 3 : len(taken) * (n + 1) // 3] for n in range(3)]
        memory, files = ([round(max(it[n] for it in third)) for third in thirds] for n in [0, 1])
        print(f"{name}, the most in each third: {memory} MB, {files} descriptors")
        # Up to seven viewers are connected at any moment.
        if memory[2] > 1.1 * max(memory[:2]) + 2 or files[2] > max(files[:2]) + 7:
            faults.append(f"the {name} grows")
    sys.exit("\n".join(faults[:20]) if faults else None)


if __name__ == "__main__":
    main(*sys.argv[1:])
