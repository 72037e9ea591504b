//! Runs every `sparktop` command that the README and the docs show.
//!
//! Each page has a folder with stand-ins for the reader's own programs and files, and commands that
//! would go on for long are cut short.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::tempdir;

use crate::piped::{Piped, command};
use crate::tracing::in_small;
use crate::wait_for_text;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const GO_LOG: &str = "SCHED 0ms: gomaxprocs=1 idleprocs=0 threads=2 spinningthreads=0 idlethreads=0 runqueue=0 [0]\n";

/// The words after `sparktop`, up to whatever the shell would take for itself.
fn commands_in(page: &str) -> Vec<Vec<String>> {
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let words_of = |part: &str| {
        let mut words = shell_words::split(part)
            .ok()?
            .into_iter()
            .skip_while(|it| it.contains('=') || it == "sudo");
        (words.next()? == "sparktop")
            .then(|| words.take_while(|it| !it.starts_with(['>', '&']) && it != "2>").collect())
    };
    let lines = blocks.flat_map(str::lines).map(|line| line.split(" #").next().unwrap());
    lines
        .flat_map(|line| line.split(" | ").flat_map(|it| it.split(" && ")))
        .filter_map(words_of)
        .collect()
}

/// Puts there what the command reads, unless an earlier one has made it.
fn provide(folder: &Path, words: &[String]) {
    for (before, word) in words.iter().zip(&words[1..]) {
        let path = folder.join(if before == "--" && !word.contains('/') {
            format!("bin/{word}")
        } else {
            word.clone()
        });
        let is_output = ["--trace", "--record", "-o"].contains(&before.as_str());
        let contents = match word.rsplit('.').next().unwrap() {
            _ if is_output || path.exists() => continue,
            _ if before == "--" => b"#!/bin/sh\n".to_vec(),
            "eventlog" => fs::read(folder.join("../trace")).unwrap(),
            "jsonl" | "zst" => fs::read(folder.join("../recording")).unwrap(),
            "log" => GO_LOG.into(),
            _ => continue,
        };
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
}

fn cut_short(mut words: Vec<String>, pid: u32) -> Vec<String> {
    words.iter_mut().filter(|word| *word == "4242").for_each(|word| *word = pid.to_string());
    let more = match words.first().map(String::as_str) {
        Some("watch") => {
            format!("{} --duration 100ms --overwrite", &in_small(&words[1])[words[1].len()..])
        }
        Some(first) if ["attach", "why", &pid.to_string()].contains(&first) => {
            "--duration 10ms".to_owned()
        }
        Some("daemon") => "--duration 10ms --listen 0".to_owned(),
        Some("replay") => "--speed 1000".to_owned(),
        _ => String::new(),
    };
    words.extend(more.split_whitespace().map(String::from));
    words
}

#[test]
fn every_command_in_the_manual_works() {
    let api = crate::running::program(|| {
        let _cluster = sparktop::Cluster::builder().name("api").processors(1).build().unwrap();
        std::thread::park();
    });
    let root = tempdir().unwrap();
    let within = |folder: &Path, arguments: &str| {
        let mut command = command(arguments);
        command
            .current_dir(folder)
            .env("PATH", folder.join("bin"))
            .env("XDG_STATE_HOME", root.path());
        command.env("SPARKTOP_DIR", root.path().join("sockets"));
        command
    };
    let samples = "watch nqueens --n 7 --cutoff 4 --rounds 1 --trace trace --record recording";
    assert_eq!(Piped::start(&mut within(root.path(), samples)).end().status, Some(0));
    fs::write(root.path().join("go"), GO_LOG).unwrap();
    let mut shell = std::process::Command::new("/bin/sh");
    shell
        .args(["-c", &format!("exec {api} >/dev/null")])
        .env("SPARKTOP_DIR", root.path().join("sockets"));
    let api = Piped::start(&mut shell);
    let daemon = Piped::start(&mut within(root.path(), "daemon --listen 0 --interval 20ms"));
    wait_for_text("api", 1, || Piped::start(&mut within(root.path(), "history")).end().stdout);
    crate::send(daemon.child.id(), rustix::process::Signal::TERM);
    daemon.end();

    let docs = fs::read_dir(format!("{ROOT}/docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut count = 0;
    for page in docs.chain([Path::new(ROOT).join("README.md")]) {
        let folder = root.path().join(page.file_name().unwrap());
        fs::create_dir(&folder).unwrap();
        // The bare command would look into others' processes, and has tests of its own.
        for words in
            commands_in(&fs::read_to_string(&page).unwrap()).into_iter().filter(|it| !it.is_empty())
        {
            provide(&folder, &words);
            let mut command = within(&folder, "");
            command.args(cut_short(words.clone(), api.child.id()));
            let ended =
                Piped::start(command.stdin(fs::File::open(root.path().join("go")).unwrap())).end();
            let has = |option: &str| words.iter().any(|word| word == option);
            let is_fine = match ended.status {
                Some(0) => true,
                // The store is only a moment old.
                Some(1) => has("--from") && ended.stderr.contains("nothing"),
                status => has("--fail-on") && status == Some(3),
            };
            assert!(is_fine, "{}: {words:?}: {ended:?}", page.display());
            count += 1;
        }
    }
    assert!(count > 50, "only {count} commands were found");
}
