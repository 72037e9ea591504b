//! Finding the JSON objects in text that may hold anything else too.

use std::io::{self, BufRead};

use sparktop_model::limits::{Limit, MAX_FRAME_BYTES};

/// How our own frames begin, by which one is found behind other text on its line.
const OPENING: &[u8] = b"{\"version\":";

/// What the text holds at the scanner's place.
pub(super) enum Token {
    /// Balanced braces, so many bytes long.
    Object(usize),
    /// An object that the text's end cuts short.
    Unfinished,
    Excessive(Limit),
    Other,
}

pub(super) struct Scanner {
    input: Box<dyn BufRead + Send>,
    text: Vec<u8>,
    at: usize,
    ended: bool,
    /// The line of the scanner's place, from 1.
    pub(super) line: u64,
    /// What ended the input early.
    pub(super) failure: Option<io::Error>,
}

impl Scanner {
    pub(super) fn new(input: Box<dyn BufRead + Send>) -> Self {
        Self { input, text: Vec::new(), at: 0, ended: false, line: 1, failure: None }
    }

    /// Passes blank space, and looks at what follows without taking it.
    pub(super) fn look(&mut self) -> Option<Token> {
        loop {
            match self.peek(0)? {
                b'{' => return Some(self.measure()),
                b' ' | b'\t' | b'\r' | b'\n' => self.pass(1),
                // Files that were joined have their byte order marks in the middle.
                0xef if self.sees("\u{feff}".as_bytes()) => self.pass(3),
                _ => return Some(Token::Other),
            }
        }
    }

    /// At a line's end, goes to the next line and gives its length, if all of it has been read.
    pub(super) fn next_line(&mut self) -> Option<usize> {
        let ending =
            [&b"\n"[..], b"\r\n"].into_iter().find(|it| self.text[self.at..].starts_with(it))?;
        self.pass(ending.len());
        self.peek(0)?;
        memchr::memchr(b'\n', &self.text[self.at..])
    }

    pub(super) fn ahead(&self, length: usize) -> &[u8] {
        &self.text[self.at..][..length]
    }

    pub(super) fn pass(&mut self, length: usize) {
        self.line += memchr::memchr_iter(b'\n', self.ahead(length)).count() as u64;
        self.at += length;
    }

    /// Goes on to the line's end or to a frame within it, and tells whether it found either within
    /// a frame's length. It leaves in `passed` what it went over.
    pub(super) fn pass_line(&mut self, passed: &mut Vec<u8>) -> bool {
        passed.clear();
        for _ in 0..=MAX_FRAME_BYTES {
            passed.push(self.text[self.at]);
            self.at += 1;
            match self.peek(0) {
                None | Some(b'\n') => return true,
                Some(b'{') if self.sees(OPENING) => return true,
                Some(_) => {}
            }
        }
        false
    }

    /// Gives up at the first sign that this is no JSON, so that a stray brace swallows no frames.
    /// The limit on nesting also bounds how often any byte is looked at.
    fn measure(&mut self) -> Token {
        let (mut depth, mut quoted, mut escaped, mut previous) = (0, false, false, b':');
        let mut length = 0;
        while self.peek(length).is_some() {
            for &byte in &self.text[self.at + length..] {
                length += 1;
                match byte {
                    b'\n' if quoted => return Token::Other,
                    _ if escaped => escaped = false,
                    b'"' => (quoted, previous) = (!quoted, byte),
                    _ if quoted => escaped = byte == b'\\',
                    b' ' | b'\t' | b'\r' | b'\n' => {}
                    b'{' | b'[' if !matches!(previous, b':' | b',' | b'[') => return Token::Other,
                    b'{' | b'[' if depth == Limit::Nesting.most() => {
                        return Token::Excessive(Limit::Nesting);
                    }
                    b'{' | b'[' => (depth, previous) = (depth + 1, byte),
                    b'}' | b']' if depth == 1 => return Token::Object(length),
                    b'}' | b']' => (depth, previous) = (depth - 1, byte),
                    _ => previous = byte,
                }
            }
            if length > MAX_FRAME_BYTES {
                return Token::Excessive(Limit::Bytes);
            }
        }
        Token::Unfinished
    }

    fn sees(&mut self, wanted: &[u8]) -> bool {
        wanted.iter().enumerate().all(|(offset, &byte)| self.peek(offset) == Some(byte))
    }

    /// Reads no further than it must, since the input may be a pipe with more to come.
    fn peek(&mut self, offset: usize) -> Option<u8> {
        while self.at + offset >= self.text.len() && !self.ended {
            if self.at >= self.text.len() / 2 {
                self.text.drain(..std::mem::take(&mut self.at));
            }
            match self.input.fill_buf() {
                Ok(chunk) => {
                    let length = chunk.len();
                    self.text.extend_from_slice(chunk);
                    self.input.consume(length);
                    self.ended = length == 0;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => (self.ended, self.failure) = (true, Some(error)),
            }
        }
        self.text.get(self.at + offset).copied()
    }
}
