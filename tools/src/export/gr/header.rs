//! What comes before the events: the program, and the machine that it ran on.

use jiff::Timestamp;
use sparktop_model::trace::event::Event;
use sparktop_model::units::printable;

use crate::sources::eventlog::EventLog;

/// A log says what it is within so many events, if at all.
const OPENING_EVENTS: usize = 100_000;
/// Real runs, in the words of [`Event::Machine`]. They have no costs to state.
const OUR_MACHINE: &str = "migrate=before-sparks";
const GHC_MACHINE: &str = "migrate=before-sparks fair=1";
const STRATEGIES: [&str; 5] = [
    "wait",
    "run runnable threads",
    "also start local sparks",
    "also steal sparks",
    "also steal threads",
];

pub struct GrHeader {
    pub processors: u16,
    /// The command line, with a NUL after each word.
    pub arguments: String,
    pub started_unix_ms: u64,
    /// `key=value` words.
    pub machine: String,
}

impl GrHeader {
    pub fn of(mut log: EventLog) -> Self {
        let facts = log.facts();
        let machine = if facts.about.is_some() { OUR_MACHINE } else { GHC_MACHINE };
        let mut header = Self {
            processors: facts.capabilities.max(1),
            arguments: String::new(),
            started_unix_ms: facts.started_unix_ms.unwrap_or(0),
            machine: machine.to_owned(),
        };
        for _ in 0..OPENING_EVENTS {
            let (field, text) = match log.next().map(|timed| timed.event) {
                Some(Event::Arguments { text, .. }) => (&mut header.arguments, text),
                Some(Event::Machine { text }) => (&mut header.machine, text),
                Some(_) => continue,
                None => break,
            };
            *field = String::from_utf8_lossy(text).into_owned();
        }
        header
    }

    pub fn gransim(&self) -> String {
        let choice = |is_first, first, second| if is_first { first } else { second };
        let cost = |key| self.number(key);
        let rule = |sign: &str| format!("\n\n{}\n\n", sign.repeat(20));
        let (command, date, thin, thick) = (self.command(), self.date(), rule("-"), rule("+"));
        let processors = match self.setting("machine") {
            Some("light") => "GrAnSim-Light\nPEs infinite".to_owned(),
            _ => format!("PEs {}", self.processors),
        };
        let fair = choice(self.number("fair") > 0, "Fair", "Unfair");
        let migrate = match self.setting("migrate") {
            Some("before-sparks") => "Migrate Threads  Before Sparks",
            Some("after-sparks") => "Migrate Threads ",
            _ => "Don't Migrate Threads ",
        };
        let strategy = self.number("fetch_strategy").min(STRATEGIES.len() as u64 - 1);
        let fetch = choice(strategy > 0, "Asynchronous Fetch", "Block on Fetch");
        let packets = match self.number("packet_size") {
            0 => "Incremental Fetching: Fetch Exactly One Closure in Each Packet".to_owned(),
            size => format!(
                "Bulk Fetching: Fetch as many closures as possible (Packet Size = {size} closures)"
            ),
        };
        format!(
            "Granularity Simulation for {command}\n\
             Start time: {date}\n\
             {thin}\
             General Parameters:\n\n\
             {processors}, {fair} Scheduler, {migrate}, {fetch}\n\
             {packets}\n\
             Fetch Strategy({strategy}):If outstanding fetches {}\n\
             Thread Creation Time {}, Thread Queue Time {}\n\
             Thread DeSchedule Time {}, Thread Schedule Time {}\n\
             Thread Context-Switch Time {}\n\
             {thin}\
             Communication Metrics:\n\n\
             Latency {} (1st) {} (rest), Fetch {}, Notify {} (Global) {} (Local)\n\
             Message Creation {} (+ {} after send), Message Read {}\n\
             {thin}\
             Instruction Metrics:\n\n\
             Arith 0, Branch 0, Load 0, Store 0, Float 0, Alloc 0\n\
             {thick}",
            STRATEGIES[strategy as usize],
            cost("create"),
            cost("queue"),
            cost("deschedule"),
            cost("schedule"),
            cost("deschedule").saturating_add(cost("schedule")),
            cost("latency"),
            cost("packet"),
            cost("fetch"),
            cost("global_unblock"),
            cost("unblock"),
            cost("pack"),
            cost("tidy"),
            cost("unpack"),
        )
    }

    pub fn gum(&self, pe: u16) -> String {
        format!("{}\nStart-Time: {}\nPE {pe:2} [0]: TIME\n", self.command(), self.date())
    }

    fn setting(&self, key: &str) -> Option<&str> {
        self.machine.split(' ').find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }

    fn number(&self, key: &str) -> u64 {
        self.setting(key).and_then(|value| value.parse().ok()).unwrap_or(0)
    }

    /// As `ctime` has it, in UTC.
    fn date(&self) -> String {
        let ms = i64::try_from(self.started_unix_ms).ok();
        let time = ms.and_then(|ms| Timestamp::from_millisecond(ms).ok()).unwrap_or_default();
        time.strftime("%a %b %e %H:%M:%S %Y").to_string()
    }

    /// The program and its arguments, `+RTS`, and the options that GHC's runtime was given.
    fn command(&self) -> String {
        let mut words = self.arguments.split('\0').filter(|word| !word.is_empty());
        let mut parts = [program(words.next().unwrap_or("unknown")) + " ", "+RTS ".to_owned()];
        let mut is_option = false;
        for text in words {
            match text {
                "+RTS" | "-RTS" | "--RTS" => is_option = text == "+RTS",
                _ => parts[usize::from(is_option)] += &(word(text) + " "),
            }
        }
        parts.concat()
    }
}

/// It stays one word on one line.
fn word(text: &str) -> String {
    let plain = |it: char| match it.is_whitespace() {
        true => it.escape_unicode().to_string(),
        false => it.to_string(),
    };
    printable(text).chars().map(plain).collect()
}

/// In GUM's form it begins a line, which must not pass for an event or for the end of a header.
fn program(text: &str) -> String {
    let is_misleading = text.starts_with("PE") || text.starts_with('+');
    format!("{}{}", if is_misleading { "./" } else { "" }, word(text))
}
