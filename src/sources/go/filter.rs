//! Parts a running program's stderr into the trace and the program's own bytes.

use memchr::{memchr, memmem};

use super::Capture;
use super::envelope::Envelope;
use super::line::{LONGEST, MARKER};
use crate::stats::frame::Frame;

/// How the lines of a detailed sample begin.
const DETAILS: [&[u8]; 3] = [b"  P", b"  M", b"  G"];

/// Takes out whole lines of the trace, and leaves every other byte in its order.
///
/// It holds back only what follows the opening of such a line. The runtime writes that opening in
/// one piece, so a read that empties the pipe never splits it.
#[derive(Default)]
pub struct Filter {
    capture: Capture,
    /// The line so far, from its opening.
    line: Vec<u8>,
    /// How much of that has been let through already.
    released: usize,
}

impl Filter {
    /// Adds to `own` the program's part of `bytes`, which were read at `unix_ms`.
    pub fn take(&mut self, bytes: &[u8], unix_ms: u64, own: &mut Vec<u8>) {
        let mut rest = bytes;
        while !rest.is_empty() {
            let mut piece;
            (piece, rest) = rest.split_at(memchr(b'\n', rest).map_or(rest.len(), |at| at + 1));
            if self.line.is_empty() {
                let before;
                (before, piece) = piece.split_at(self.opening(piece).unwrap_or(piece.len()));
                own.extend(before);
                if self.capture.expects_details() {
                    self.capture.take(&String::from_utf8_lossy(before), Envelope::default());
                }
            }
            self.line.extend(piece);
            if self.line.ends_with(b"\n") || self.line.len() > LONGEST {
                self.end_line(unix_ms, own);
            } else if self.released > 0 {
                self.release(own);
            }
        }
    }

    fn opening(&self, piece: &[u8]) -> Option<usize> {
        let details = DETAILS.into_iter().filter(|_| self.capture.expects_details());
        details.chain([MARKER.as_bytes()]).filter_map(|it| memmem::find(piece, it)).min()
    }

    fn end_line(&mut self, unix_ms: u64, own: &mut Vec<u8>) {
        let text = String::from_utf8_lossy(self.line.strip_suffix(b"\n").unwrap_or(&self.line));
        let envelope = Envelope { unix_ms: Some(unix_ms), ..Envelope::default() };
        // The capture looks past a prefix, which here would be the program's.
        let is_bare = text.starts_with(MARKER) || super::line::Detail::parse(&text[2..]).is_some();
        let is_trace = self.capture.take(&text, envelope) && is_bare;
        if !is_trace || self.released > 0 {
            self.release(own);
        }
        self.line.clear();
        self.released = 0;
    }

    /// Whether bytes are waiting for the end of their line.
    pub fn is_holding(&self) -> bool {
        self.line.len() > self.released
    }

    /// Gives up waiting for that. The rest of the line then passes too, whatever it proves to be.
    pub fn release(&mut self, own: &mut Vec<u8>) {
        own.extend(&self.line[self.released..]);
        self.released = self.line.len();
    }

    /// The program has ended.
    pub fn finish(&mut self, own: &mut Vec<u8>) {
        self.release(own);
        self.capture.finish();
    }

    /// The next frame of any Go process that writes to the stream.
    pub fn next_frame(&mut self) -> Option<Frame> {
        self.capture.next_frame()
    }
}
