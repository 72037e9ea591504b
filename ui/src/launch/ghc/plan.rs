//! Whether a command is to write an eventlog for us, and how it is told to.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

use sparktop_tools::sources::ghc::{GhcBinary, RtsOptions};

use super::super::program::{find, insert};
use crate::cli::RuntimeChoice;

const VARIABLE: &str = "GHCRTS";
/// They are written in Haskell, but what the user means is the program that they start.
const BUILD_TOOLS: [&str; 3] = ["cabal", "stack", "runghc"];

pub struct GhcPlan {
    /// What to call a program that ends before it can be looked up.
    pub name: String,
    /// The child itself writes the log, and is no wrapper.
    pub is_direct: bool,
    /// The user has asked for the log too, with `-l`, and so expects `NAME.eventlog`.
    pub is_users_own: bool,
    /// Children inherit the variable, and one without an eventlog exits on it. So that is set only
    /// if the user has named the runtime.
    by_arguments: bool,
}

impl GhcPlan {
    /// The error is why a Haskell program has to be left alone.
    pub fn make(runtime: RuntimeChoice, command: &Command) -> Result<Option<Self>, String> {
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let candidates = match runtime {
            RuntimeChoice::Auto => 1,
            // Wrappers such as `taskset` name the program among their arguments.
            RuntimeChoice::Ghc => usize::MAX,
            RuntimeChoice::Go | RuntimeChoice::Os => 0,
        };
        let found = words.take(candidates).enumerate().find_map(|(place, word)| {
            Some((place, word, GhcBinary::inspect(&find(Path::new(word))?)?))
        });
        if found.is_none() && runtime != RuntimeChoice::Ghc {
            return Ok(None);
        }
        let program = Path::new(found.map_or(command.get_program(), |it| it.1));
        let name = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (binary, is_direct) = (found.map(|it| it.2), found.is_some_and(|it| it.0 == 0));
        let own = users_options(&env::var_os(VARIABLE).unwrap_or_default(), command);
        let has_own = |opening: &str| own.iter().any(|it| it.starts_with(opening));
        let by_arguments = is_direct && binary.is_some_and(|it| it.options == RtsOptions::Anywhere);
        let obstacle = match binary {
            _ if BUILD_TOOLS.contains(&&*name) => "only starts the program; run that binary itself",
            Some(GhcBinary { has_eventlog: false, .. }) => {
                "has no eventlog that can be watched; link it with -eventlog, on GHC 8.8 or later"
            }
            Some(GhcBinary { options: RtsOptions::Nowhere, .. }) => {
                "takes no RTS options, so its eventlog stays off; link it with -rtsopts=some"
            }
            _ if has_own("-ol") => {
                "has been given -ol; use --trace FILE to watch it and keep the log"
            }
            _ if !by_arguments && runtime == RuntimeChoice::Auto => {
                "may take RTS options only from GHCRTS, which its children inherit; --runtime ghc sets that"
            }
            _ => {
                return Ok(Some(Self {
                    name,
                    is_direct,
                    is_users_own: has_own("-l"),
                    by_arguments,
                }));
            }
        };
        Err(format!("This is only the kernel's view: `{name}` {obstacle}."))
    }

    /// Makes `command` write to `pipe`, a path without spaces. It must have only its words so far.
    /// It is never told to flush, which can deadlock it at exit (GHC issue 26573).
    pub fn apply(&self, command: &mut Command, pipe: &Path) {
        let mut options = Vec::from_iter((!self.is_users_own).then(|| "-l".to_owned()));
        options.push(format!("-ol{}", pipe.display()));
        if self.by_arguments {
            let words = ["+RTS"].into_iter().chain(options.iter().map(|it| &**it)).chain(["-RTS"]);
            insert(command, 0, words.map(OsString::from));
        } else {
            let mut value = env::var_os(VARIABLE).unwrap_or_default();
            value.push(format!("{}{}", if value.is_empty() { "" } else { " " }, options.join(" ")));
            command.env(VARIABLE, value);
        }
    }
}

/// Those in the variable, and those between `+RTS` and `-RTS`.
fn users_options(variable: &OsStr, command: &Command) -> Vec<String> {
    let mut options =
        Vec::from_iter(variable.to_string_lossy().split_whitespace().map(str::to_owned));
    let mut is_inside = false;
    for word in command.get_args().map(OsStr::to_string_lossy) {
        match &*word {
            "--RTS" | "--" => break,
            "+RTS" => is_inside = true,
            "-RTS" => is_inside = false,
            _ if is_inside => options.push(word.into_owned()),
            _ => {}
        }
    }
    options
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_programs_own_arguments_are_no_options_of_the_runtime() {
        let mut command = Command::new("x");
        command.args("-list +RTS -s -RTS -old +RTS -lf --RTS +RTS -olx".split(' '));
        assert_eq!(users_options(OsStr::new(" -N2  -A8m"), &command), ["-N2", "-A8m", "-s", "-lf"]);
        assert_eq!(
            users_options(OsStr::new(""), Command::new("x").args(["--", "+RTS", "-l"])),
            [""; 0]
        );
    }
}
