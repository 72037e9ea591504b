//! From a file's bytes to UTF-8, going by its content and never by its name.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

type Bytes = Box<dyn Read + Send>;

/// The first four bytes of what is inside any compression, and all of it.
pub(crate) fn unpacked(input: Bytes) -> io::Result<(Vec<u8>, Bytes)> {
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

pub(super) fn text(head: &[u8], input: Bytes) -> Box<dyn BufRead + Send> {
    let input: Bytes = match head[..] {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, 1..=0x7f, 0] => transcode(input, UTF_16LE),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, 0, 1..=0x7f] => transcode(input, UTF_16BE),
        _ => input,
    };
    Box::new(BufReader::with_capacity(64 << 10, input))
}

fn transcode(input: Bytes, encoding: &'static encoding_rs::Encoding) -> Bytes {
    Box::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(input))
}

/// The first four bytes, and the whole stream again.
fn peek(mut input: Bytes) -> io::Result<(Vec<u8>, Bytes)> {
    let mut head = Vec::new();
    input.by_ref().take(4).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(input))))
}
