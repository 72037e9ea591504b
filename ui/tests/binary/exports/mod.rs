//! What other tools make of a recording with stacks.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::fs;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::folder::Folder;
use crate::piped::{Piped, command};
use crate::why::{built, guilty_line};

/// It goes into the names of a file and of the program.
const MARKUP: &str = "<img src=x onerror=window.pwned=1>";

fn sparktop(folder: &TempDir, arguments: &str) -> String {
    let ended = Piped::start(command(arguments).current_dir(folder).stdin(Stdio::piped())).end();
    assert_eq!(ended.status, Some(0), "{ended:?}");
    ended.stdout
}

/// Its folder has the recording `run` and the page `why.html`, of threads that queue for a lock.
fn recorded() -> TempDir {
    let folder = built();
    // Busy neighbours can hide that for a while.
    crate::eventually(|| {
        match sparktop(
            &folder,
            "why --duration 3s --record run --html why.html --overwrite -- ./sick tally sick",
        ) {
            verdict if verdict.matches("\n! ").count() == 1 && verdict.contains("! contention") => {
                Ok(())
            }
            verdict => Err(verdict),
        }
    });
    folder
}

#[track_caller]
fn must(command: &mut Command, folder: &TempDir) -> String {
    let output = command.current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn every_form_has_the_guilty_code() {
    let folder = recorded();
    let page = fs::read_to_string(folder.path().join("why.html")).unwrap();
    assert!(page.contains("// guilty: tally contention</mark>"), "{page}");
    let heading =
        |page: &str| page.split("</h1>").next().unwrap().rsplit('>').next().unwrap().to_owned();
    assert!(
        heading(&page).starts_with("contention at ")
            && heading(&page) == heading(&sparktop(&folder, "export run --to html"))
    );
    let folded = sparktop(&folder, "export run --to folded");
    assert!(
        folded.lines().any(|it| it.starts_with("off CPU;") && it.contains(";tally;")),
        "{folded}"
    );
    let trace: Value = sparktop(&folder, "export run --to perfetto").parse().unwrap();
    let spans = trace["traceEvents"].as_array().unwrap().iter().filter(|it| it["cat"] == "finding");
    let [begin, end] = Vec::from_iter(spans)[..] else { panic!("no one finding") };
    assert!(
        begin["ts"].as_f64() < end["ts"].as_f64()
            && begin["name"].as_str().unwrap().starts_with("contention at ")
    );
}

#[test]
fn a_recording_without_stacks_is_refused_as_a_profile_and_a_page_replaces_nothing() {
    let folder = Folder::new();
    for form in ["pprof", "folded"] {
        assert!(
            folder
                .run(&format!("export old --to {form} -o out"), 1)
                .stderr
                .contains("no time by stack")
        );
    }
    assert!(!folder.file("out").exists());
    assert!(folder.run("export old --to html", 0).stdout.contains("No stacks were read."));
    assert!(folder.run("why --html old -- /bin/true", 1).stderr.contains("old exists"));
}

#[test]
#[ignore = "needs Go and inferno"]
fn pprof_and_inferno_open_them() {
    let folder = recorded();
    sparktop(&folder, "export run --to pprof -o run.pprof");
    let line = guilty_line("tally");
    for (kind, line) in [("wait", line), ("cpu", line + 1)] {
        let arguments = ["tool", "pprof", "-top", "-lines", "-sample_index", kind, "run.pprof"];
        let top = must(Command::new("go").args(arguments), &folder);
        assert!(top.contains(&format!("threads.c:{line}")), "{top}");
    }
    sparktop(&folder, "export run --to folded -o run.folded");
    let picture = must(Command::new("inferno-flamegraph").arg("run.folded"), &folder);
    assert!(
        ["<title>on CPU (", "<title>off CPU (", "<title>tally ("]
            .iter()
            .all(|it| picture.contains(it))
    );
}

#[test]
#[ignore = "needs Chromium, ChromeDriver and Python"]
fn the_page_works_in_a_browser() {
    let folder = recorded();
    let frames = sparktop(&folder, "replay run --format json");
    let odd = frames
        .replace("\"sick\"", &format!("\"</title>{MARKUP}\""))
        .replace("threads.c", &format!("</script>{MARKUP}.c"));
    fs::write(folder.path().join("odd"), odd).unwrap();
    sparktop(&folder, "export odd --to html -o odd.html");
    must(
        Command::new("python3").args(["-c", include_str!("browser.py"), "odd.html", MARKUP]),
        &folder,
    );
}
