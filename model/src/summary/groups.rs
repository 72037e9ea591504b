//! Groups of threads or tasks as text, with libraries' calls folded away.

use crate::stack::{Group, Location, Stack};
use crate::units::{printable, rate, time};

/// With none of the program's own calls in a stack, so many of the innermost are shown.
const WITHOUT_OWN: usize = 6;
/// What calls these is the same in every thread.
const THREAD_STARTS: [&str; 3] = ["__rust_begin_short_backtrace", "start_thread", "__libc_start"];
const MOST_OWN: usize = 8;

impl Group {
    /// What they do, such as `wait for a mutex`, without a subject.
    pub fn doing(&self) -> String {
        let detail =
            self.detail.as_deref().or(self.waits_on.map(|it| it.word())).unwrap_or("running");
        let call = self.call.iter().map(|call| format!(" ({call})"));
        printable(&[detail.to_owned()].into_iter().chain(call).collect::<String>())
    }

    /// One line about them all, safe to print.
    pub fn heading(&self) -> String {
        // A process's first thread has its name.
        let name = self
            .name
            .as_ref()
            .filter(|&name| self.process.as_ref().is_none_or(|it| it.name != *name));
        let who = [
            name.map(|it| printable(it)),
            self.role.map(|it| format!("({})", it.word())),
            self.process.as_ref().map(|it| format!("in {it}")),
        ];
        let who = Vec::from_iter(who.into_iter().flatten()).join(" ");
        let waited = self.waited_ns.filter(|&ns| ns >= 100_000_000);
        let facts = [
            Some(self.doing()),
            waited.map(|ns| format!("for at least {}", time(ns))),
            self.growth
                .filter(|&it| it > 0.0)
                .map(|it| format!("growing by {} a second", rate(it))),
        ];
        let facts = Vec::from_iter(facts.into_iter().flatten()).join(", ");
        format!("{} × {who}{}{facts}", self.count, if who.is_empty() { "" } else { ": " })
    }

    /// Its stack's [`folded`](Stack::folded) lines, and where its members were started.
    pub fn lines(&self) -> Vec<String> {
        let created = self.created.iter().map(|it| printable(&format!("started at {it}")));
        self.stack.folded().into_iter().chain(created).collect()
    }
}

impl Stack {
    /// The program's own calls, innermost first, after the library call that it made; and how many
    /// more of them there are.
    pub(crate) fn gist(&self) -> (Vec<&Location>, usize) {
        let all = self.locations();
        let (mut calls, most) = match all.iter().position(|it| it.own) {
            Some(first) => (
                Vec::from_iter(
                    all[..first].last().into_iter().chain(all.iter().filter(|it| it.own)),
                ),
                MOST_OWN,
            ),
            None => {
                let within = all
                    .iter()
                    .take_while(|it| THREAD_STARTS.iter().all(|name| !it.function.contains(name)));
                let is_short = within.clone().count() <= WITHOUT_OWN;
                (Vec::from_iter(within.filter(|it| is_short || !it.inlined)), WITHOUT_OWN)
            }
        };
        calls.dedup_by(|one, other| one.own == other.own && one.place() == other.place());
        let more = calls.drain(most.min(calls.len())..).count();
        (calls, more)
    }

    /// A line for each of the program's own calls, innermost first, after the library call that it made.
    pub fn folded(&self) -> Vec<String> {
        let (calls, more) = self.gist();
        let line = |it: &Location| {
            printable(&if it.own { it.to_string() } else { it.function.to_string() })
        };
        calls.into_iter().map(line).chain((more > 0).then(|| format!("… {more} more"))).collect()
    }
}

impl Stack {
    /// A line for every call, innermost first. Those of the program's own code are marked.
    pub fn unfolded(&self) -> Vec<String> {
        let line = |it: &Location| printable(&format!("{} {it}", if it.own { '>' } else { ' ' }));
        self.locations().iter().map(line).collect()
    }
}
