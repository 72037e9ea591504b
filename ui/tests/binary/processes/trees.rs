//! A program is its process and all that descend from it.

use super::*;

fn cpu_ns(frame: &Value) -> u64 {
    frame["total"]["os.cpu_ns"].as_u64().unwrap()
}

#[test]
fn children_have_rows_and_their_time_stays_whether_or_not_anybody_waits_for_them() {
    let worker = program(|| {
        compute(Duration::from_millis(300));
        println!("ready as {}.", std::process::id());
        thread::sleep(Duration::MAX);
    });
    // `cat` waits for no child, so that one's time never reaches its parent.
    for script in [format!("{worker} & wait; cat"), format!("({worker} & exec cat) <&0")] {
        let mut running = Piped::start(
            under_run("--format json --interval 20ms --no-stacks", &script).stdin(Stdio::piped()),
        );
        let pid = ready_pid(|| running.stderr.text());
        let latest = |holds: &dyn Fn(&Value) -> bool| {
            eventually(|| {
                let text = running.stdout.text();
                frames(&text[..text.rfind('\n').unwrap_or(0)]).pop().filter(holds).ok_or(text)
            })
        };
        let rows = |frame: &Value| frame["processors"].as_array().unwrap().clone();
        let is_working = |frame: &Value| {
            rows(frame).iter().any(|it| it["process"]["pid"] == pid && it["os_state"] != "ended")
        };
        let frame = latest(&|frame| is_working(frame) && cpu_ns(frame) >= 300_000_000);
        assert!(rows(&frame).iter().all(|it| it["process"]["name"].is_string()), "{frame}");
        send(pid, Signal::KILL);
        latest(&|frame| !is_working(frame));
        drop(running.child.stdin.take());
        let frames = frames(&running.end().stdout);
        assert_the_laws(&frames);
        let last = frames.last().unwrap();
        assert!((300_000_000..600_000_000).contains(&cpu_ns(last)), "{last}");
        assert!(frames.iter().all(|it| it["source"]["id"] == last["source"]["id"]));
    }
}

#[test]
fn a_child_that_no_frame_saw_counts_too() {
    let worker = program(|| compute(Duration::from_millis(100)));
    let ended = Piped::start(&mut under_run(
        "--format json --interval 1h",
        &format!("{worker}; {worker}; {worker}; true"),
    ))
    .end();
    let last = frames(&ended.stdout).pop().unwrap();
    // The kernel gives a parent that time in ticks.
    assert!(
        (280_000_000..600_000_000).contains(&last["process"]["cpu_ns"].as_u64().unwrap()),
        "{last}"
    );
}

#[test]
#[cfg(target_arch = "x86_64")]
fn why_finds_the_guilty_line_in_one_child_of_several() {
    let folder = crate::why::built();
    let mut why = command("why --format json --");
    why.args(["/bin/sh", "-c", "./sick order well | ./sick order sick"]).current_dir(&folder);
    let ended = Piped::start(why.stdin(Stdio::piped())).end();
    let frame: Value = ended.stdout.parse().unwrap();
    let [finding] = &frame["findings"].as_array().unwrap()[..] else { panic!("{ended:?}") };
    assert_eq!(
        (&finding["kind"], &finding["process"]["name"]),
        (&json!("deadlock"), &json!("sick"))
    );
    assert_eq!(finding["blame"]["line"], crate::why::guilty_line("order"));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_sick_child_is_found_beside_one_that_has_a_cluster() {
    let folder = crate::why::built();
    // The cluster has spoken by the time of its first line.
    let script = r#""$0" watch bursty --gap-ms 3600000 --format json | { read line; exec ./sick order sick; }"#;
    let mut why = command("why --format json --duration 60s --fail-on deadlock --");
    why.args(["/bin/sh", "-c", script, env!("CARGO_BIN_EXE_sparktop")]).current_dir(&folder);
    let ended = Piped::start(why.stdin(Stdio::piped())).end();
    let frame: Value = ended.stdout.parse().unwrap();
    assert_eq!((ended.status, &frame["source"]["runtime"]), (Some(3), &json!("os")), "{ended:?}");
    assert_eq!(frame["findings"][0]["blame"]["line"], crate::why::guilty_line("order"));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn what_a_child_hides_is_told_after_its_end_and_a_waiting_script_hides_nothing() {
    let folder = crate::why::built();
    assert!(
        Command::new("strip")
            .args(["sick", "-o", "bare"])
            .current_dir(&folder)
            .status()
            .unwrap()
            .success()
    );
    let mut why = command("run --format json --interval 20ms --");
    let mut running = Piped::start(
        why.args(["/bin/sh", "-c", "./bare order well; read line"])
            .current_dir(&folder)
            .stdin(Stdio::piped()),
    );
    let text = wait_for_text("bare has no symbols", 1, || running.stdout.text());
    let pid = text.split("In bare (pid ").nth(1).unwrap().split(')').next().unwrap();
    send(pid.parse().unwrap(), Signal::KILL);
    drop(running.child.stdin.take());
    let unseen = frames(&running.end().stdout).pop().unwrap()["stacks"]["unseen"].to_string();
    assert_eq!(
        [unseen.contains("bare has no symbols"), unseen.contains("sh has no symbols")],
        [true, false],
        "{unseen}"
    );
}

#[test]
fn an_orphan_of_the_command_counts_and_our_own_helpers_do_not() {
    let mut running = Piped::start(
        under_run("--format json --interval 20ms --no-stacks", "exec 3<&0; (tail <&3 &); exec cat")
            .stdin(Stdio::piped()),
    );
    wait_for_text(r#""name":"tail""#, 2, || running.stdout.text());
    drop(running.child.stdin.take());
    let last = frames(&running.end().stdout).pop().unwrap();
    let names =
        last["processors"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap());
    assert!(names.into_iter().all(|it| ["cat", "tail"].contains(&it)), "{last}");
}
