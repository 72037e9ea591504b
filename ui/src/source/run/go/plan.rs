//! Whether a command is to be traced, and how its trace is turned on.

use std::env;
use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use sparktop::tools::go::is_go_binary;

use super::super::program::{find, insert};
use crate::cli::Runtime;

pub struct Plan {
    /// The time between samples, which cannot change once the program runs.
    pub period: Duration,
    /// The user has asked for the trace too, so its lines belong in their stderr.
    pub is_users_own: bool,
    /// The program's name, if the child itself is what writes the trace.
    pub child_name: Option<String>,
}

impl Plan {
    /// Changes `command` so that it writes a trace, or gives `None` and leaves it alone.
    pub fn make(runtime: Runtime, command: &mut Command, interval: Duration) -> Option<Self> {
        let program = Path::new(command.get_program());
        let is_go = matches!(runtime, Runtime::Auto | Runtime::Go)
            && find(program).is_some_and(|it| is_go_binary(&it));
        let name = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let is_tool = is_go && name == "go";
        let run_flags = is_tool.then(|| place_for_exec(command)).flatten();
        if !(runtime == Runtime::Go || (is_go && !is_tool) || run_flags.is_some()) {
            return None;
        }
        let child_name = (is_go && !is_tool).then_some(name);
        let mut settings = env::var_os("GODEBUG").unwrap_or_default();
        if let Some(period) = period_in(&settings.to_string_lossy()) {
            return Some(Self { period, is_users_own: true, child_name });
        }
        let ms = interval.as_millis().clamp(1, i32::MAX as u128) as u64;
        settings.push(format!("{}schedtrace={ms}", if settings.is_empty() { "" } else { "," }));
        match run_flags.zip(settings.to_str().filter(|it| !it.contains('\''))) {
            // The compiler is a Go program too, and the build cache would keep its trace.
            Some((place, settings)) => {
                insert(command, place, [format!("-exec=env 'GODEBUG={settings}'").into()]);
            }
            None => _ = command.env("GODEBUG", settings),
        }
        Some(Self { period: Duration::from_millis(ms), is_users_own: false, child_name })
    }
}

/// As in the runtime, the last setting counts.
fn period_in(settings: &str) -> Option<Duration> {
    let ms = settings.rsplit(',').find_map(|it| it.strip_prefix("schedtrace="))?;
    ms.parse::<u32>().ok().filter(|&ms| ms > 0).map(|ms| Duration::from_millis(ms.into()))
}

/// Where the flags of `go run` begin, unless the user has an `-exec` of their own.
fn place_for_exec(command: &Command) -> Option<usize> {
    let words = Vec::from_iter(command.get_args().map(OsStr::to_string_lossy));
    // `-C DIR` has to be the first flag, on either side of `run`.
    let past_folder = |at: usize| match words.get(at).map(|it| &**it) {
        Some("-C") => at + 2,
        Some(word) if word.starts_with("-C=") => at + 1,
        _ => at,
    };
    let is_exec = |word: &str| matches!(word.split('=').next(), Some("-exec" | "--exec"));
    let has_exec = words.iter().any(|it| is_exec(it))
        || env::var("GOFLAGS").is_ok_and(|flags| flags.contains("-exec"));
    let verb = past_folder(0);
    (words.get(verb)? == "run" && !has_exec).then(|| past_folder(verb + 1).min(words.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_last_setting_counts() {
        let ms = |settings| period_in(settings).map(|it| it.as_millis());
        assert_eq!(ms("schedtrace=5,gctrace=1,schedtrace=70"), Some(70));
        assert_eq!([ms("schedtrace=5,schedtrace=0"), ms("xschedtrace=5"), ms("")], [None; 3]);
    }

    #[test]
    fn only_go_run_gets_an_exec() {
        let place = |words: &str| place_for_exec(Command::new("go").args(words.split(' ')));
        assert_eq!(["run .", "-C a run .", "run -C=a ."].map(place), [1, 3, 2].map(Some));
        assert_eq!(["test .", "run -exec sudo .", "-C"].map(place), [None; 3]);
    }
}
