//! The completions and the manual page, through the programs that read them.

use std::process::Command;

use sparktop_workloads::WORKLOADS;

use crate::BINARY;

fn bash(script: &str) -> String {
    let ended = Command::new("bash").args(["-c", script, BINARY]).output().unwrap();
    assert!(ended.status.success() && ended.stderr.is_empty(), "{ended:?}");
    String::from_utf8(ended.stdout).unwrap()
}

#[test]
#[ignore = "needs bash"]
fn bash_completes_commands_workloads_options_and_values() {
    for (typed, offered) in [
        ("di", "diff"),
        ("watch nq", "nqueens"),
        ("watch hog --hol", "--hold-ms"),
        ("diff --format j", "json"),
    ] {
        let script = format!(
            r#"source <("$0" completions bash)
            COMP_WORDS=(sparktop {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _sparktop sparktop "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}""#
        );
        assert_eq!(bash(&script).trim(), offered);
    }
}

#[test]
#[ignore = "needs groff"]
fn the_manual_page_renders_without_a_warning_and_has_every_command() {
    bash(r#""$0" man | groff -k -man -Tutf8 -ww -z"#);
    let page = bash(r#""$0" man | groff -k -man -Tascii -Wchar -P-cbou -rHY=0"#);
    let workloads = WORKLOADS.iter().map(|it| format!("watch {}", it.name));
    for command in workloads.chain(["diff", "daemon", "simulate", "man"].map(String::from)) {
        assert!(page.contains(&format!("\n   sparktop {command}\n")), "{command} in {page}");
    }
    assert!(page.contains("--hold-ms") && page.contains("sparktop diff before.jsonl after.jsonl"));
}
