//! Help, lists, and what a wrong name or value gets.

use sparktop_workloads::WORKLOADS;

use crate::piped::{Ended, Piped, command, run};

#[track_caller]
fn assert_one_line(ended: &Ended, status: i32, wanted: &str) {
    assert_eq!((ended.status, ended.stderr.lines().count()), (Some(status), 1), "{ended:?}");
    assert!(ended.stdout.is_empty() && ended.stderr.contains(wanted), "{ended:?}");
}

#[test]
fn a_wrong_name_or_value_gets_one_line_that_says_what_is_accepted() {
    for (arguments, wanted) in [
        ("watch cycle -p 0", "--processors must be a whole number from 1 to 256, not `0`"),
        ("watch -p -1 cycle", "from 1 to 256, not `-1`"),
        ("watch cycle -p", "--processors needs a value"),
        ("watch cycle --interval banana", "such as 250ms, 1.5s or 2m, not `banana`"),
        ("watch cycle --interval 0", "from 1ms to 24h"),
        ("watch cycle --duration -1s", "--duration must be a time"),
        ("watch cycle --rounds 1\n\x1b[2J", "not `1\\n\\u{1b}[2J`"),
        ("watch cycle --format xml", "one of tui, text, json, not `xml`"),
        ("watch cycle --format tui", "use --format text or json"),
        ("watch yield --gap-ms 1", "`yield` accepts --tasks,"),
        ("watch cycel", "unknown workload `cycel`; choose one of cycle, yield,"),
        ("watch", "needs a workload; choose one of cycle,"),
        ("wtach", "unknown command `wtach`; choose one of why, watch, attach, list"),
        ("daemon --listen 99999", "--listen must be a port or HOST:PORT"),
        ("daemon --format json", "`daemon` has no use for --format"),
        ("--record x daemon", "`daemon` has no use for --record"),
        ("list --record x", "`list` has no use for --record"),
        ("workloads --record x", "`workloads` has no use for --record"),
        ("--record x", "--record needs something to watch"),
        ("diff x", "`diff` needs <B>"),
        ("diff - -", "only one of the two runs can come from stdin"),
        ("diff x y --interval 1s", "`diff` has no use for --interval"),
        ("diff x y --source 1 --source 2 --source 3", "give --source once for both runs"),
        ("simulate x --fail-on any", "`simulate` has no use for --fail-on"),
        ("report x --duration 1s", "`report` has no use for --duration"),
        ("export x --to csv --format json", "`export` has no use for --format"),
        ("replay x --record y", "`replay` has no use for --record"),
        ("completions dos", "must be one of bash,"),
        ("--ascii=yes", "see --help"),
    ] {
        assert_one_line(&run(arguments), 2, wanted);
    }
}

#[test]
fn a_bad_variable_is_refused_even_if_an_option_hides_it() {
    for (name, accepted) in
        [("SPARKTOP_PROCESSORS", "from 1 to 256"), ("SPARKTOP_SUMMARY", "0 or 1")]
    {
        let ended = Piped::start(command("watch cycle -p 1").env(name, "many")).end();
        assert_one_line(&ended, 2, accepted);
        assert!(ended.stderr.contains(name));
    }
}

#[test]
fn a_refused_thread_is_a_failure() {
    let ended =
        Piped::start(command("watch cycle").env("RUST_MIN_STACK", (1_u64 << 60).to_string()));
    assert_one_line(&ended.end(), 1, "cannot start a thread");
}

#[test]
fn the_workloads_are_listed() {
    for arguments in ["workloads", "watch --help", "workloads --format json"] {
        let ended = run(arguments);
        assert_eq!((ended.status, ended.stderr.as_str()), (Some(0), ""));
        assert!(WORKLOADS.iter().all(|workload| ended.stdout.contains(workload.name)), "{ended:?}");
    }
}

#[test]
fn help_has_examples_and_each_workloads_own_options() {
    assert!(run("--help").stdout.contains("sparktop watch tour"));
    for workload in WORKLOADS {
        let help = run(&format!("watch {} --help", workload.name)).stdout;
        for option in workload.settings.iter().map(|it| it.name).chain(["processors", "interval"]) {
            assert!(help.contains(&format!("--{option} <")), "{help}");
        }
    }
}
