//! From a file's bytes to UTF-8, going by its content and never by its name.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

type Bytes = Box<dyn Read + Send>;

/// The first four bytes of what is inside any compression, and all of it.
pub(super) fn unpacked(input: Bytes) -> io::Result<(Vec<u8>, Bytes)> {
    let (head, input) = peek(input)?;
    match head[..] {
        [0x1f, 0x8b, ..] => peek(Box::new(MultiGzDecoder::new(input))),
        // The second is a skippable frame, with which pzstd begins.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            peek(Box::new(zstd::Decoder::new(input)?))
        }
        _ => Ok((head, input)),
    }
}

/// UTF-16 is known by its byte order mark, and every line end becomes a line feed.
pub(super) fn text(input: Bytes) -> Box<dyn BufRead + Send> {
    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).build(input);
    Box::new(BufReader::with_capacity(64 << 10, LineFeeds { input: decoded, is_after_cr: false }))
}

struct LineFeeds<R> {
    input: R,
    is_after_cr: bool,
}

impl<R: Read> Read for LineFeeds<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.input.read(bytes)?;
            if length == 0
                || (!self.is_after_cr && memchr::memchr(b'\r', &bytes[..length]).is_none())
            {
                return Ok(length);
            }
            let mut kept = 0;
            for at in 0..length {
                let byte = bytes[at];
                if !(std::mem::replace(&mut self.is_after_cr, byte == b'\r') && byte == b'\n') {
                    bytes[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
            }
            if kept > 0 {
                return Ok(kept);
            }
        }
    }
}

/// The first four bytes, and the whole stream again.
fn peek(mut input: Bytes) -> io::Result<(Vec<u8>, Bytes)> {
    let mut head = Vec::new();
    input.by_ref().take(4).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(input))))
}
