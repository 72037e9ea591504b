//! A strict reader of `.gr` profiles, which shares nothing with their writer.

use std::collections::{BTreeMap, HashMap};

/// In a pattern, `#` is a decimal number, `@` one of width 2, `%` a hex one, `?` is `T` or `F`, and
/// `*` is the rest. Gives their values.
fn scan(pattern: &str, mut text: &str) -> Option<Vec<u64>> {
    let mut values = Vec::new();
    for sign in pattern.chars() {
        let (value, length) = match sign {
            '*' => return (!text.is_empty()).then_some(values),
            '?' => ("FT".find(text.chars().next()?)? as u64, 1),
            '#' | '@' | '%' => {
                let digits = text.trim_start_matches(' ');
                let end = digits.find(|it: char| !it.is_ascii_hexdigit()).unwrap_or(digits.len());
                let radix = if sign == '%' { 16 } else { 10 };
                let value = u64::from_str_radix(&digits[..end], radix).ok()?;
                let written = match sign {
                    '#' => format!("{value}"),
                    '@' => format!("{value:2}"),
                    _ => format!("{value:x}"),
                };
                (text.starts_with(&written).then_some(value)?, written.len())
            }
            _ => {
                text = text.strip_prefix(sign)?;
                continue;
            }
        };
        values.push(value);
        text = &text[length..];
    }
    text.is_empty().then_some(values)
}

pub struct Line {
    pub pe: u64,
    pub time: u64,
    pub name: String,
    /// The thread first.
    pub values: Vec<u64>,
}

const END: &str =
    "END %, SN #, ST #, EXP ?, BB 0, HA 0, RT #, BT # (#), FT # (#), LS #, GS #, MY ?";
const END_FIELDS: [&str; 12] =
    ["tid", "SN", "ST", "EXP", "RT", "BT", "blocks", "FT", "fetches", "LS", "GS", "MY"];

fn line(text: &str) -> Option<Line> {
    let (place, rest) = text.split_once(": ")?;
    let (place, name) = (scan("PE @ [#]", place)?, rest.split([' ', '\t']).next()?);
    let form = match name {
        "START" | "START(Q)" => "%\t________\t[SN #]\t[sparks #]",
        "STEALING" | "STOLEN" | "STOLEN(Q)" | "FETCH" | "REPLY" | "BLOCK" => {
            "% \t________\t(from @)"
        }
        "RESUME" | "RESUME(Q)" | "SCHEDULE" | "DESCHEDULE" => "% ",
        "SPARK" | "USED" | "PRUNED" | "EXPORTED" | "ACQUIRED" => "ffffffff\t________\t[sparks #]",
        "END" => END,
        _ => return None,
    };
    let pattern = if name == "END" { form } else { &format!("{name:9}\t{form}") };
    Some(Line { pe: place[0], time: place[1], name: name.to_owned(), values: scan(pattern, rest)? })
}

fn lines(text: &str) -> Vec<Line> {
    assert!(text.is_empty() || text.ends_with('\n'));
    let line = |text| line(text).unwrap_or_else(|| panic!("not in the grammar: {text:?}"));
    text.split_terminator('\n').map(line).collect()
}

/// The lines of one processor's file.
pub fn gum(text: &str, pe: u64) -> Vec<Line> {
    let parts = Vec::from_iter(text.splitn(4, '\n'));
    assert!(parts[0].contains(" +RTS ") && scan("Start-Time: *", parts[1]).is_some(), "{text}");
    assert_eq!(scan("PE @ [#]: TIME", parts[2]), Some(vec![pe, 0]));
    lines(parts[3])
}

pub struct Profile {
    pub header: String,
    pub lines: Vec<Line>,
}

impl Profile {
    pub fn read(text: &str) -> Self {
        let (header, body) = text.split_once("\n\n\n++++++++++++++++++++\n\n").unwrap();
        let rule = "\n\n--------------------\n";
        let mut machines = Vec::new();
        for fair in ["Fair", "Unfair"] {
            for migrate in
                ["Migrate Threads ", "Migrate Threads  Before Sparks", "Don't Migrate Threads "]
            {
                for fetch in ["Asynchronous Fetch", "Block on Fetch"] {
                    machines.push(format!("PEs #, {fair} Scheduler, {migrate}, {fetch}"));
                }
            }
        }
        let patterns = [
            "Granularity Simulation for *\nStart time: *",
            rule,
            "General Parameters:\n",
            &machines.join("|"),
            "Incremental Fetching: Fetch Exactly One Closure in Each Packet|\
             Bulk Fetching: Fetch as many closures as possible (Packet Size = # closures)",
            "Fetch Strategy(#):If outstanding fetches *",
            "Thread Creation Time #, Thread Queue Time #",
            "Thread DeSchedule Time #, Thread Schedule Time #",
            "Thread Context-Switch Time #",
            rule,
            "Communication Metrics:\n",
            "Latency # (1st) # (rest), Fetch #, Notify # (Global) # (Local)",
            "Message Creation # (+ # after send), Message Read #",
            rule,
            "Instruction Metrics:\n",
            "Arith #, Branch #, Load #, Store #, Float #, Alloc #",
        ]
        .join("\n");
        let counted = header.replace("\nGrAnSim-Light\nPEs infinite,", "\nPEs 0,");
        assert_eq!(counted.split('\n').count(), patterns.split('\n').count(), "{header}");
        for (choices, line) in patterns.split('\n').zip(counted.split('\n')) {
            assert!(choices.split('|').any(|it| scan(it, line).is_some()), "{line:?}: {choices}");
        }
        let command = header.lines().next().unwrap();
        assert!(command.contains(" +RTS ") && command.ends_with(' '), "{command:?}");
        let profile = Self { header: header.to_owned(), lines: lines(body) };
        profile.check_lives();
        profile
    }

    pub fn count(&self, names: &[&str]) -> u64 {
        self.lines.iter().filter(|line| names.contains(&&*line.name)).count() as u64
    }

    /// Of one field of the `END` records.
    pub fn sum(&self, field: &str) -> u64 {
        let at = END_FIELDS.iter().position(|it| *it == field).unwrap();
        self.lines.iter().filter(|line| line.name == "END").map(|line| line.values[at]).sum()
    }

    /// Each thread goes lawfully from its start to an `END` that agrees with its lines, and has its
    /// processor to itself while it runs.
    fn check_lives(&self) {
        #[derive(Default)]
        struct Life {
            state: &'static str,
            pe: u64,
            since: u64,
            started: u64,
            /// The time in each state, and how often it was entered.
            spent: BTreeMap<&'static str, [u64; 2]>,
        }
        let (mut lives, mut running) = (HashMap::<u64, Life>::new(), HashMap::new());
        for Line { pe, time, name, values } in &self.lines {
            let (before, after): (&[&str], _) = match &**name {
                "START" => (&[""], "running"),
                "START(Q)" => (&[""], "runnable"),
                "SCHEDULE" => (&["runnable"], "running"),
                "DESCHEDULE" => (&["running"], "runnable"),
                "BLOCK" => (&["running"], "blocked"),
                "FETCH" => (&["running"], "fetching"),
                "REPLY" => (&["fetching"], "answered"),
                "RESUME" => (&["blocked", "answered"], "running"),
                "RESUME(Q)" => (&["blocked", "answered"], "runnable"),
                "STEALING" => (&["runnable"], "migrating"),
                "STOLEN" => (&["migrating"], "running"),
                "STOLEN(Q)" => (&["migrating"], "runnable"),
                "END" => (&["running", "runnable", "blocked"], "ended"),
                _ => continue,
            };
            let (id, new) = (values[0], Life { pe: *pe, started: *time, ..Life::default() });
            let life = lives.entry(id).or_insert(new);
            let at = format!("{name} of {id:x} at {time}, when {:?}", life.state);
            assert!(before.contains(&life.state) && life.since <= *time, "{at}");
            assert_eq!(life.pe, if life.state == "migrating" { values[1] } else { *pe }, "{at}");
            assert!(life.state != "running" || running.remove(pe) == Some(id), "{at}");
            assert!(after != "running" || running.insert(*pe, id).is_none(), "{at}");
            life.spent.entry(life.state).or_default()[0] += time - life.since;
            life.spent.entry(after).or_default()[1] += 1;
            (life.state, life.pe, life.since) = (after, *pe, *time);
            if after == "ended" {
                let spent = |state| life.spent.get(state).copied().unwrap_or_default();
                let times = [&spent("running")[..1], &spent("blocked"), &spent("fetching")];
                assert_eq!((values[2], &values[4..9]), (life.started, &*times.concat()), "{at}");
            }
        }
        assert!(lives.values().all(|life| life.state == "ended"));
    }
}
