//! One line of the trace. Whatever departs from the runtime's own form is torn, and gives nothing.

/// The runtime writes this in one piece, at the start of each sample.
pub(super) const MARKER: &str = "SCHED ";
/// Enough for the most processors that a frame may have.
pub(super) const LONGEST: usize = 512 << 10;
/// The size of a P's own queue.
const LOCAL_QUEUE: u32 = 256;
/// The keys whose values are known to be plain. A later version may add any others.
const PLAIN_KEYS: [&str; 5] =
    ["needspinning", "gcwaiting", "nmidlelocked", "stopwait", "sysmonwait"];

/// The line that begins with [`MARKER`].
#[derive(Debug, Default)]
pub(super) struct SchedLine {
    pub(super) ms: u64,
    pub(super) processors: u32,
    pub(super) idle_processors: u32,
    pub(super) threads: u32,
    pub(super) spinning_threads: Option<u32>,
    pub(super) idle_threads: Option<u32>,
    pub(super) global_queue: u32,
    /// Whether a line for each P, M and G follows, in place of the two lists.
    pub(super) is_detailed: bool,
    pub(super) queues: Vec<u32>,
    /// Empty before Go 1.25.
    pub(super) ticks: Vec<u32>,
}

/// A line about one processor, thread or goroutine.
#[derive(Debug)]
pub(super) enum Detail {
    P { id: u32, status: u32, ticks: u32, queue: u32 },
    M { spinning_on: Option<u32> },
    G { status: u32 },
}

impl SchedLine {
    /// `text` runs from the marker to the line's end.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (ms, rest) = text.strip_prefix(MARKER)?.split_once("ms: ")?;
        let fields = Fields::parse(rest).filter(|_| rest.starts_with("gomaxprocs="))?;
        let optional = |key| fields.get(key).map_or(Some(None), |it| number(it).map(Some));
        let list = |key| fields.get(key).map_or(Some(Vec::new()), list);
        let header = Self {
            ms: number(ms).filter(|&ms| ms <= u64::MAX / 1_000_000)?,
            processors: fields.number("gomaxprocs")?,
            idle_processors: fields.number("idleprocs")?,
            threads: fields.number("threads")?,
            spinning_threads: optional("spinningthreads")?,
            idle_threads: optional("idlethreads")?,
            global_queue: fields.number("runqueue")?,
            is_detailed: fields.get("sysmonwait").is_some(),
            queues: list("")?,
            ticks: list("schedticks")?,
        };
        let listed = if header.is_detailed { 0 } else { header.processors as usize };
        let is_whole = header.processors >= header.idle_processors.max(1)
            && header.queues.len() == listed
            && [0, listed].contains(&header.ticks.len())
            && header.queues.iter().all(|&length| length <= LOCAL_QUEUE)
            && PLAIN_KEYS.iter().filter_map(|key| fields.get(key)).all(is_plain);
        is_whole.then_some(header)
    }
}

impl Detail {
    /// `text` runs from the letter to the line's end.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (name, rest) = text.split_once(": ")?;
        let (letter, id) = name.split_at_checked(1)?;
        let id: u64 = number(id)?;
        let (rest, last_key) = match letter {
            "P" => (rest.to_owned(), "gfreecnt"),
            "M" => (without_words(rest, " preemptoff=", " locks=")?, "lockedg"),
            "G" => (without_words(rest, "(", ") m=")?.replacen(") m=", " m=", 1), "lockedm"),
            _ => return None,
        };
        let fields = Fields::parse(&rest).filter(|it| it.get(last_key).is_some())?;
        fields.0.iter().all(|(_, value)| is_plain(value)).then_some(())?;
        Some(match letter {
            "P" => Self::P {
                id: id.try_into().ok()?,
                status: fields.number("status")?,
                ticks: fields.number("schedtick")?,
                queue: fields.number("runqsize").filter(|&length| length <= LOCAL_QUEUE)?,
            },
            "M" => Self::M {
                spinning_on: fields.number("p").filter(|_| fields.get("spinning") == Some("true")),
            },
            _ => Self::G { status: fields.number("status")? },
        })
    }

    /// Finds one behind a prefix. Some collectors drop its indentation.
    pub(super) fn find(text: &str) -> Option<Self> {
        let colon = text.find(": status=").or_else(|| text.find(": p="))?;
        Self::parse(&text[text[..colon].rfind(['P', 'M', 'G'])?..])
    }
}

/// Takes out `opening` and the few words after it, such as a goroutine's reason for waiting.
fn without_words(text: &str, opening: &str, closing: &str) -> Option<String> {
    let (before, rest) = text.split_once(opening)?;
    let (words, after) = rest.split_once(closing)?;
    let is_word = |it: char| it.is_ascii_alphabetic() || " .()-".contains(it);
    words.chars().all(is_word).then(|| [before, closing, after].concat())
}

/// Keys and values. A list in brackets is one value, and the list without a key has the empty one.
struct Fields<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Fields<'a> {
    const MOST: usize = 64;

    fn parse(mut text: &'a str) -> Option<Self> {
        let mut fields = Self(Vec::new());
        loop {
            let (key, rest) =
                if text.starts_with('[') { ("", text) } else { text.split_once('=')? };
            let length = match rest.starts_with('[') {
                true => rest.find(']')? + 1,
                false => rest.find(' ').unwrap_or(rest.len()),
            };
            let is_key = key.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
            if !is_key || fields.get(key).is_some() || fields.0.len() == Self::MOST {
                return None;
            }
            fields.0.push((key, &rest[..length]));
            match &rest[length..] {
                "" => return Some(fields),
                more => text = more.strip_prefix(' ')?,
            }
        }
    }

    fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().find(|field| field.0 == key).map(|field| field.1)
    }

    fn number(&self, key: &str) -> Option<u32> {
        number(self.get(key)?)
    }
}

/// Go writes no sign and no leading zero.
fn number<N: std::str::FromStr>(text: &str) -> Option<N> {
    text.parse().ok().filter(|_| text == "0" || text.starts_with(|it| matches!(it, '1'..='9')))
}

fn is_plain(value: &str) -> bool {
    matches!(value, "nil" | "true" | "false")
        || number::<u64>(value.strip_prefix('-').unwrap_or(value)).is_some()
}

fn list(value: &str) -> Option<Vec<u32>> {
    let inner = value.strip_prefix('[')?.strip_suffix(']')?;
    let padded = inner.strip_prefix(' ').and_then(|it| it.strip_suffix(' '));
    padded.unwrap_or(inner).split(' ').map(number).collect()
}
