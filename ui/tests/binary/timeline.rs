//! The Timeline tab on a real trace, in a terminal.

use crate::terminal::{Terminal, command};

#[test]
fn a_trace_is_replayed_on_a_timeline() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.eventlog");
    let path = path.display();
    let watch = format!("watch bursty -p 2 --duration 200ms --format text --trace '{path}'");
    assert_eq!(Terminal::start(command(&watch)).end(), 0);

    let mut terminal = Terminal::watching(command(&format!("replay '{path}'")));
    terminal.type_in("6");
    terminal.wait_for(" events · ");
    for (keys, wanted) in [
        ("L", " ran for "),
        ("I", "longest idle stretch 1 of"),
        ("ammm", "● shutdown"),
        (&"\x1b[<64;40;10M".repeat(40), "1.00µs of"),
        ("?", "Zoom in or out"),
    ] {
        terminal.type_in(keys);
        terminal.wait_for(wanted);
    }
    terminal.type_in("q");
    assert_eq!(terminal.end(), 0);
    terminal.wait_until_restored();
}
