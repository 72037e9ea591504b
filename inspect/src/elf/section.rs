//! Part of a file, read a page at a time.
//!
//! A mapping would be quicker, but whoever cut the file short would then kill us with SIGBUS, and
//! all that we had touched would stay resident.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::rc::Rc;
use std::{fmt, io};

use gimli::{Error, LittleEndian, Reader, ReaderOffsetId};

const PAGE: usize = 8 << 10;
/// For each section.
const MOST_PAGES: usize = 256;
/// No name or expression is longer.
const LONGEST_SLICE: usize = 1 << 20;

/// A file, or what stands for one.
#[derive(Debug)]
pub(crate) enum Storage {
    File(File),
    Bytes(Vec<u8>),
}

impl Storage {
    pub(crate) fn length(&self) -> u64 {
        match self {
            Self::File(file) => file.metadata().map_or(0, |it| it.len()),
            Self::Bytes(bytes) => bytes.len() as u64,
        }
    }

    pub(crate) fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        match self {
            Self::File(file) => file.read_exact_at(bytes, offset),
            Self::Bytes(all) => {
                let part = all.get(offset as usize..).and_then(|it| it.get(..bytes.len()));
                bytes.copy_from_slice(part.ok_or(io::ErrorKind::UnexpectedEof)?);
                Ok(())
            }
        }
    }
}

/// With its number.
type Page = (usize, Vec<u8>);

struct Pages {
    storage: Rc<Storage>,
    offset: u64,
    length: usize,
    /// A page can be only in the slot of its number, modulo theirs.
    slots: RefCell<Box<[Page]>>,
}

/// A range of one section.
#[derive(Clone)]
pub(crate) struct Section {
    pages: Rc<Pages>,
    start: usize,
    end: usize,
}

impl Section {
    /// As much of this as the storage has.
    pub(crate) fn new(storage: Rc<Storage>, offset: u64, length: u64) -> Self {
        let length = length.min(storage.length().saturating_sub(offset)) as usize;
        let count = length.div_ceil(PAGE).clamp(1, MOST_PAGES).next_power_of_two();
        let slots = RefCell::new(vec![(usize::MAX, Vec::new()); count].into());
        Self { pages: Rc::new(Pages { storage, offset, length, slots }), start: 0, end: length }
    }

    pub(crate) fn of_bytes(bytes: Vec<u8>) -> Self {
        Self::new(Rc::new(Storage::Bytes(bytes)), 0, u64::MAX)
    }

    /// Gives `read` the bytes from `position` to the end of its page.
    #[inline]
    fn with_page<T>(&self, position: usize, read: impl FnOnce(&[u8]) -> T) -> gimli::Result<T> {
        let (mut slots, page) = (self.pages.slots.borrow_mut(), position / PAGE);
        let mask = slots.len() - 1;
        let (held, bytes) = &mut slots[page & mask];
        if *held != page {
            self.load(page, held, bytes)?;
        }
        Ok(read(&bytes[position % PAGE..]))
    }

    #[cold]
    fn load(&self, page: usize, held: &mut usize, bytes: &mut Vec<u8>) -> gimli::Result<()> {
        let Pages { storage, offset, length, .. } = &*self.pages;
        *held = usize::MAX;
        bytes.resize(PAGE.min(length - page * PAGE), 0);
        storage.read_at(bytes, offset + (page * PAGE) as u64).map_err(|_| self.past_end())?;
        *held = page;
        Ok(())
    }

    fn past_end(&self) -> Error {
        Error::UnexpectedEof(self.offset_id())
    }

    #[inline]
    fn check(&self, length: usize) -> gimli::Result<()> {
        if length <= self.len() { Ok(()) } else { Err(self.past_end()) }
    }

    /// The rest from this offset on.
    pub(crate) fn tail(&self, offset: u64) -> Option<Self> {
        let mut rest = self.clone();
        rest.skip(offset.try_into().ok()?).ok().map(|()| rest)
    }

    /// The text from this offset up to a zero.
    pub(crate) fn text_at(&self, offset: u64) -> Option<String> {
        Some(
            self.tail(offset)?
                .read_null_terminated_slice()
                .ok()?
                .to_string_lossy()
                .ok()?
                .into_owned(),
        )
    }

    /// Gives `visit` large pieces in turn, each with its offset, without filling the cache.
    /// Consecutive pieces share `overlap` bytes.
    pub(crate) fn each_piece(&self, overlap: usize, mut visit: impl FnMut(usize, &[u8])) {
        /// A multiple of the size of a symbol.
        const PIECE: usize = 24 << 13;
        /// A sparse file can be of any length.
        const MOST: usize = 1 << 29;

        let mut bytes = Vec::new();
        for at in (0..self.len().min(MOST)).step_by(PIECE) {
            bytes.resize((PIECE + overlap).min(self.len() - at), 0);
            match self
                .pages
                .storage
                .read_at(&mut bytes, self.pages.offset + (self.start + at) as u64)
            {
                Ok(()) => visit(at, &bytes),
                Err(_) => return,
            }
        }
    }
}

impl fmt::Debug for Section {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.start..self.end).fmt(f)
    }
}

impl Reader for Section {
    type Endian = LittleEndian;
    type Offset = usize;

    fn endian(&self) -> LittleEndian {
        LittleEndian
    }

    #[inline]
    fn len(&self) -> usize {
        self.end - self.start
    }

    fn empty(&mut self) {
        self.start = self.end;
    }

    fn truncate(&mut self, length: usize) -> gimli::Result<()> {
        self.check(length).map(|()| self.end = self.start + length)
    }

    fn offset_from(&self, base: &Self) -> usize {
        self.start.wrapping_sub(base.start)
    }

    fn offset_id(&self) -> ReaderOffsetId {
        ReaderOffsetId(self.start as u64)
    }

    fn lookup_offset_id(&self, _: ReaderOffsetId) -> Option<usize> {
        None
    }

    fn find(&self, byte: u8) -> gimli::Result<usize> {
        let mut position = self.start;
        while position < self.end.min(self.start + LONGEST_SLICE) {
            let (found, length) =
                self.with_page(position, |bytes| (memchr::memchr(byte, bytes), bytes.len()))?;
            match found {
                Some(at) => {
                    return self
                        .check(position + at + 1 - self.start)
                        .map(|()| position + at - self.start);
                }
                None => position += length,
            }
        }
        Err(self.past_end())
    }

    #[inline]
    fn skip(&mut self, length: usize) -> gimli::Result<()> {
        self.check(length).map(|()| self.start += length)
    }

    fn split(&mut self, length: usize) -> gimli::Result<Self> {
        let start = self.start;
        self.skip(length).map(|()| Self { pages: Rc::clone(&self.pages), start, end: self.start })
    }

    fn to_slice(&self) -> gimli::Result<Cow<'_, [u8]>> {
        let mut bytes =
            vec![0; Some(self.len()).filter(|&it| it <= LONGEST_SLICE).ok_or(self.past_end())?];
        self.clone().read_slice(&mut bytes).map(|()| bytes.into())
    }

    fn to_string(&self) -> gimli::Result<Cow<'_, str>> {
        String::from_utf8(self.to_slice()?.into_owned()).map(Cow::Owned).map_err(|_| Error::BadUtf8)
    }

    fn to_string_lossy(&self) -> gimli::Result<Cow<'_, str>> {
        Ok(String::from_utf8_lossy(&self.to_slice()?).into_owned().into())
    }

    #[inline]
    fn read_slice(&mut self, mut out: &mut [u8]) -> gimli::Result<()> {
        self.check(out.len())?;
        while !out.is_empty() {
            let length = self.with_page(self.start, |bytes| {
                let length = bytes.len().min(out.len());
                out[..length].copy_from_slice(&bytes[..length]);
                length
            })?;
            (self.start, out) = (self.start + length, &mut out[length..]);
        }
        Ok(())
    }

    #[inline]
    fn read_u8(&mut self) -> gimli::Result<u8> {
        self.check(1)?;
        self.with_page(self.start, |bytes| bytes[0]).inspect(|_| self.start += 1)
    }
}
