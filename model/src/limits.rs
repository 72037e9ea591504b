//! How large a frame may be. Each limit is far above real use, and together they bound the memory.

use std::fmt;

/// The longest JSON of one frame. That of 256 processors that all rob each other is about 2 MiB.
pub const MAX_FRAME_BYTES: usize = 16 << 20;

/// Something of which a frame may have only so much.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// The length of its JSON.
    Bytes,
    /// Objects and arrays inside each other.
    Nesting,
    /// Its processors.
    Processors,
    /// The entries of any other list.
    Entries,
    /// The length of a histogram, both as text and unpacked.
    Histogram,
}

impl Limit {
    /// The limit itself.
    pub const fn most(self) -> usize {
        match self {
            Self::Bytes => MAX_FRAME_BYTES,
            Self::Nesting => 64,
            Self::Processors => 16_384,
            Self::Entries => 65_536,
            Self::Histogram => 1 << 20,
        }
    }

    /// Serde's errors carry only text, so a limit comes back from it as its own words.
    pub(super) fn named_in(message: &str) -> Option<Self> {
        let met_in_fields = [Self::Processors, Self::Entries, Self::Histogram];
        met_in_fields.into_iter().find(|limit| message.starts_with(&limit.to_string()))
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let most = self.most();
        match self {
            Self::Bytes => write!(f, "{} MiB in size", most >> 20),
            Self::Nesting => write!(f, "{most} levels of nesting"),
            Self::Processors => write!(f, "{most} processors"),
            Self::Entries => write!(f, "{most} entries in a list"),
            Self::Histogram => write!(f, "{} MiB for a histogram", most >> 20),
        }
    }
}

/// The limits that can be checked without parsing.
pub(super) fn check_text(json: &[u8]) -> Result<(), Limit> {
    if json.len() > MAX_FRAME_BYTES {
        return Err(Limit::Bytes);
    }
    // Counting is much faster than following strings, and settles it for small frames.
    if memchr::memchr2_iter(b'{', b'[', json).count() <= Limit::Nesting.most() {
        return Ok(());
    }
    let (mut depth, mut quoted) = (0_usize, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match (byte, quoted) {
            (b'"', _) => quoted = !quoted,
            (b'\\', true) => _ = bytes.next(),
            (b'{' | b'[', false) if depth == Limit::Nesting.most() => return Err(Limit::Nesting),
            (b'{' | b'[', false) => depth += 1,
            (b'}' | b']', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}
