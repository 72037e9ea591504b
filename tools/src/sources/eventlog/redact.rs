//! Copying a log without its program's arguments and environment.

use std::cell::RefCell;
use std::io::{self, Read, Write};

use super::parser::{ARGUMENTS, Parser};

/// Both events begin with the number of a capability set.
const CAPSET_BYTES: usize = 4;

/// Bytes that have been read and not yet written.
struct Held<'a, R>(&'a mut R, &'a RefCell<Vec<u8>>);

impl<R: Read> Read for Held<'_, R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.read(bytes).inspect(|&length| self.1.borrow_mut().extend(&bytes[..length]))
    }
}

/// They become zeros, so that every length in the log stays right. What cannot be parsed is copied as it is.
pub fn copy_without_secrets(mut input: impl Read, mut output: impl Write) -> io::Result<()> {
    const PIECE: u64 = 64 << 10;

    let (held, mut written) = (RefCell::new(Vec::new()), 0);
    if let Ok(mut parser) = Parser::new(Held(&mut input, &held)) {
        parser.secrets = Some(Vec::new());
        let mut goes_on = true;
        while goes_on {
            goes_on = matches!(parser.find(), Ok(Some(_)));
            let mut held = held.borrow_mut();
            for (id, place) in parser.secrets.iter_mut().flat_map(|it| it.drain(..)) {
                let payload =
                    &mut held[(place.start - written) as usize..(place.end - written) as usize];
                let texts = payload.iter_mut().skip(CAPSET_BYTES);
                texts.skip_while(|byte| id == ARGUMENTS && **byte != 0).for_each(|byte| *byte = 0);
            }
            if parser.offset() - written >= PIECE {
                output.write_all(held.drain(..(parser.offset() - written) as usize).as_slice())?;
                written = parser.offset();
            }
        }
    }
    output.write_all(&held.into_inner())?;
    io::copy(&mut input, &mut output).map(drop)
}
