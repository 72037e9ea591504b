//! `export --to gr`, of real and simulated runs, against the grammar and the runs' own totals.

mod grammar;

use std::fs;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::{TempDir, tempdir};

use self::grammar::Profile;
use crate::BINARY;
use crate::piped::{Ended, Piped, command};

const STARTS: &[&str] = &["START", "START(Q)"];

/// A folder with the `trace` and the `frames` of a run.
struct Run {
    folder: TempDir,
}

impl Run {
    fn of(workload: &str) -> Self {
        let run = Self { folder: tempdir().unwrap() };
        run.output(&format!("watch {workload} --trace trace --record frames"));
        run
    }

    fn ended(&self, arguments: &str) -> Ended {
        Piped::start(command(arguments).current_dir(&self.folder)).end()
    }

    fn output(&self, arguments: &str) -> String {
        let ended = self.ended(arguments);
        assert_eq!(ended.status, Some(0), "{ended:?}");
        ended.stdout
    }

    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.output(&format!("{arguments} --format json"))).unwrap()
    }

    fn totals(&self, file: &str) -> impl Fn(&str) -> u64 {
        let frame = self.json(&format!("report {file}"));
        move |name| frame["total"][name].as_u64().unwrap()
    }

    fn profile(&self, file: &str) -> Profile {
        Profile::read(&self.output(&format!("export {file} --to gr")))
    }

    fn read(&self, file: &str) -> Option<String> {
        fs::read_to_string(self.folder.path().join(file)).ok()
    }

    #[track_caller]
    fn refuses(&self, arguments: &str, status: i32, why: &str) {
        let ended = self.ended(&format!("export {arguments}"));
        assert!(ended.status == Some(status) && ended.stderr.contains(why), "{ended:?}");
    }
}

#[test]
fn tasks_add_up_to_the_cluster_s_own_counters() {
    let run = Run::of("cycle -p 2 --rounds 20");
    let (profile, total) = (run.profile("trace"), run.totals("frames"));
    assert!(
        profile.header.starts_with("Granularity Simulation for sparktop +RTS"),
        "{}",
        profile.header
    );
    assert_eq!(profile.count(STARTS), total("tasks.spawned"));
    assert_eq!(profile.sum("MY"), total("tasks.spawned"));
    assert_eq!(profile.count(&["START", "SCHEDULE", "RESUME", "STOLEN"]), total("tasks.runs"));
    // A task can also move before its first run.
    let moves = profile.count(&["STEALING"]) - total("tasks.migrations");
    assert!(moves <= total("tasks.spawned") && profile.sum("blocks") > 0);
    assert_eq!(profile.sum("RT"), run.totals("trace")("time.busy_ns"));
}

#[test]
fn sparks_add_up_too_with_the_joins_that_were_folded() {
    let run = Run::of("fib -p 2 --n 24 --cutoff 2 --rounds 1");
    let (profile, total) = (run.profile("trace"), run.totals("frames"));
    assert!(profile.sum("LS") > 0 && profile.sum("GS") > 0);
    assert_eq!(profile.sum("LS") + profile.sum("GS"), total("sparks.created"));
    assert_eq!(profile.count(&["SPARK"]), profile.sum("GS"));
    assert_eq!(profile.count(&["PRUNED"]) + profile.sum("LS"), total("sparks.fizzled"));
    assert_eq!(profile.count(&["USED"]), total("sparks.converted"));
    assert_eq!(profile.count(STARTS) - profile.sum("MY"), total("sparks.converted"));
    assert_eq!(profile.count(&["EXPORTED"]), total("sparks.stolen"));
    assert_eq!(profile.count(&["ACQUIRED"]), total("sparks.stolen"));
    assert_eq!(profile.sum("blocks"), run.totals("trace")("sparks.waits"));
    assert_eq!(profile.sum("RT"), run.totals("trace")("time.busy_ns"));
}

#[test]
fn simulated_runs_add_up_to_their_statistics() {
    let machines = [
        ("shared", "PEs 8, Unfair Scheduler, Migrate Threads  Before Sparks, Block on Fetch"),
        ("light", "GrAnSim-Light\nPEs infinite, "),
        ("gransim --latency 700", "Latency 700 (1st) 100 (rest), Fetch 1400, Notify 700 (Global)"),
        (
            "gum --migrate after-sparks --fetch-strategy 4 --time-slice 20us",
            "8, Fair Scheduler, Migrate Threads , Async",
        ),
    ];
    for workload in ["fib --n 20 --cutoff 8 --rounds 1", "cycle --rings 4 --rounds 3"] {
        let run = Run::of(&format!("{workload} -p 1"));
        for (machine, header) in machines {
            let arguments = format!("trace -p 8 --machine {machine} --trace saved --overwrite");
            let prediction = run.json(&format!("simulate {arguments}"));
            let stated = |name| prediction["runs"][0]["statistics"][name].as_u64().unwrap();
            let (profile, total) = (run.profile("saved"), run.totals("saved"));
            let case = format!("{workload} on {machine}");
            assert!(profile.header.contains(header), "{case}: {}", profile.header);
            assert_eq!(profile.sum("RT"), total("time.busy_ns"), "{case}");
            assert_eq!(profile.count(&["REPLY"]), profile.sum("fetches"), "{case}");
            assert_eq!(profile.count(&["USED"]), total("sparks.converted"), "{case}");
            assert_eq!(profile.count(&["EXPORTED"]), total("sparks.stolen"), "{case}");
            assert_eq!(profile.count(STARTS) - profile.sum("MY"), total("sparks.converted"));
            if machine.starts_with('g') {
                assert_eq!(profile.count(&["STEALING"]), total("tasks.migrations"), "{case}");
            }
            // The statistics also count what other outside threads than the main one fetch.
            if workload.starts_with("fib") {
                assert_eq!(profile.sum("fetches"), stated("fetches"), "{case}");
            }
            if machine.starts_with("gransim") && workload.starts_with("fib") {
                assert!(stated("fetches") > 0);
                assert_eq!(profile.sum("FT"), 1400 * stated("fetches"));
            }
        }
    }
}

#[test]
fn a_thousand_processors_get_their_own_lines_through_a_few_descriptors() {
    let run = Run::of("fib -p 1 --n 26 --cutoff 8 --rounds 1");
    run.output("simulate trace -p 1000 --machine gransim --trace saved");
    let script = "ulimit -n 32 && exec \"$0\" export saved --to gr --per-processor -o run.gr";
    let mut shell = Command::new("sh");
    shell.args(["-c", script, BINARY]).current_dir(&run.folder).stderr(Stdio::piped());
    let ended = Piped::start(&mut shell).end();
    assert_eq!(ended.status, Some(0), "{ended:?}");

    let mut whole = run.profile("saved").lines;
    whole.sort_by_key(|line| line.pe);
    let file = |pe| grammar::gum(&run.read(&format!("run.{pe:03}.gr")).unwrap(), pe);
    let split = Vec::from_iter((0..1000).flat_map(file));
    assert_eq!(split.len(), whole.len());
    for (one, other) in split.iter().zip(&whole) {
        assert_eq!((one.pe, one.time, &one.name), (other.pe, other.time / 1_000_000, &other.name));
        assert_eq!(one.values[0], other.values[0]);
    }
}

#[test]
fn what_cannot_be_done_is_explained_and_touches_no_file() {
    let run = Run::of("cycle -p 2 --rounds 1");
    run.refuses("frames --to gr -o out.gr", 1, "needs events; make a trace with --trace");
    run.refuses("trace --to gr -o out.gr --from 02:00", 2, "leave out the times");
    run.refuses("trace --to gr -o out.gr --source nobody", 1, "nobody");
    run.refuses("trace --to csv -o out.gr --per-processor", 2, "only with --to gr");
    run.refuses("trace --to gr --per-processor", 2, "such as -o run.gr");
    fs::write(run.folder.path().join("out.001.gr"), "mine").unwrap();
    run.refuses("trace --to gr -o out --per-processor", 1, "out.001.gr exists; add --overwrite");
    let files = ["out.gr", "out.000.gr", "out.001.gr"].map(|file| run.read(file));
    assert_eq!(files, [None, None, Some("mine".to_owned())]);

    run.output("export trace --to gr -o out --per-processor --overwrite");
    grammar::gum(&run.read("out.001.gr").unwrap(), 1);
    fs::rename(run.folder.path().join("trace"), run.folder.path().join("out.001.gr")).unwrap();
    run.refuses("out.001.gr --to gr -o out --per-processor --overwrite", 1, "is the output too");
}

#[test]
#[ignore = "needs ghc and its package parallel"]
fn a_haskell_program_adds_up_as_far_as_its_log_says() {
    let run = Run { folder: tempdir().unwrap() };
    fs::write(run.folder.path().join("sparks.hs"), include_str!("../sparks.hs")).unwrap();
    let start = |program: &str, arguments: &str| {
        let mut command = Command::new(program);
        assert!(
            command
                .args(arguments.split(' '))
                .current_dir(&run.folder)
                .output()
                .unwrap()
                .status
                .success()
        );
    };
    start("ghc", "-threaded -eventlog -rtsopts sparks.hs");
    start("./sparks", "+RTS -N2 -lf");
    let (profile, total) = (run.profile("sparks.eventlog"), run.totals("sparks.eventlog"));
    assert!(profile.header.starts_with("Granularity Simulation for ./sparks +RTS -N2 -lf \n"));
    assert_eq!(profile.count(STARTS), total("tasks.spawned"));
    assert_eq!(profile.sum("RT"), total("time.busy_ns"));
    assert_eq!(profile.sum("GS"), total("sparks.created"));
    assert_eq!(profile.count(&["USED"]), total("sparks.converted"));
    assert_eq!(profile.count(&["EXPORTED"]), total("sparks.stolen"));

    start("./sparks", "+RTS -N2 -l");
    let ended = run.ended("export sparks.eventlog --to gr");
    let created = run.totals("sparks.eventlog")("sparks.created");
    assert!(ended.stderr.contains(&format!("who made them: {created}\n")), "{}", ended.stderr);
    assert_eq!(Profile::read(&ended.stdout).count(&["SPARK"]), 0);

    start("./sparks", "+RTS -l-ag");
    run.refuses("sparks.eventlog --to gr", 1, "no events of threads");
}
