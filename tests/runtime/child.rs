//! Running part of a test in a process of its own, by starting the test binary again.

use std::process::{self, Command, Output};
use std::sync::{Arc, Once};
use std::{env, thread};

/// In the test's process this gives the command for the child. In the child it runs `child`.
pub fn in_child(child: impl FnOnce()) -> Command {
    const IS_CHILD: &str = "IS_TEST_CHILD";
    if env::var_os(IS_CHILD).is_some() {
        child();
        process::exit(0);
    }
    // An ignored signal stays so in a child, but one with a handler goes back to its default.
    static HANDLED: Once = Once::new();
    HANDLED.call_once(|| {
        _ = signal_hook::flag::register(signal_hook::consts::SIGUSR1, Arc::default()).unwrap()
    });
    let mut command = Command::new(env::current_exe().unwrap());
    command
        .args(["--exact", thread::current().name().unwrap(), "--nocapture", "--include-ignored"])
        .env(IS_CHILD, "1");
    command
        .env_remove("SPARKTOP_SUMMARY")
        .env_remove("SPARKTOP_PROCESSORS")
        .env_remove("SPARKTOP_PUBLISH");
    command
}

/// Runs it to a good end, and returns its stderr.
pub fn stderr_of(command: &mut Command) -> String {
    let Output { status, stderr, .. } = command.output().unwrap();
    let stderr = String::from_utf8(stderr).unwrap();
    assert!(status.success(), "{status}: {stderr}");
    stderr
}
