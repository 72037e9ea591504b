//! What is known of threads, in bounded memory. Texts are in a file, since each may be different.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;

const MOST_CACHED_TEXTS: usize = 1 << 14;
/// A thread is forgotten once at least so many other live ones were heard of after it.
const THREADS_PER_GENERATION: usize = 400_000;

pub(super) struct LabelFile {
    file: BufWriter<File>,
    written: u64,
    cached: HashMap<Box<[u8]>, u32>,
}

impl LabelFile {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self { file: BufWriter::new(tempfile::tempfile()?), written: 0, cached: HashMap::new() })
    }

    /// Keeps the first 255 bytes. The number is for [`read`], and 0 stands for no text.
    pub(super) fn store(&mut self, text: &[u8]) -> io::Result<u32> {
        let text = &text[..text.len().min(u8::MAX.into())];
        if let Some(&number) = self.cached.get(text) {
            return Ok(number);
        }
        let Ok(number) = u32::try_from(self.written + 1) else { return Ok(0) };
        self.file.write_all(&[text.len() as u8])?;
        self.file.write_all(text)?;
        self.written += 1 + text.len() as u64;
        if self.cached.len() == MOST_CACHED_TEXTS {
            self.cached.clear();
        }
        self.cached.insert(text.into(), number);
        Ok(number)
    }

    pub(super) fn finish(self) -> io::Result<File> {
        Ok(self.file.into_inner()?)
    }
}

pub(super) fn read(file: &File, number: u32) -> io::Result<Option<String>> {
    let Some(offset) = u64::from(number).checked_sub(1) else { return Ok(None) };
    let mut length = [0];
    file.read_exact_at(&mut length, offset)?;
    let mut text = vec![0; length[0].into()];
    file.read_exact_at(&mut text, offset + 1)?;
    Ok(Some(String::from_utf8_lossy(&text).into_owned()))
}

#[derive(Clone, Copy, Default)]
pub(super) struct ThreadLabel {
    pub(super) label: u32,
    pub(super) is_spark: bool,
}

#[derive(Default)]
pub(super) struct ThreadLabels {
    young: HashMap<u32, ThreadLabel>,
    old: HashMap<u32, ThreadLabel>,
}

impl ThreadLabels {
    pub(super) fn get(&mut self, id: u32) -> &mut ThreadLabel {
        if self.young.len() >= THREADS_PER_GENERATION {
            self.old = std::mem::take(&mut self.young);
        }
        self.young.entry(id).or_insert_with(|| self.old.remove(&id).unwrap_or_default())
    }

    pub(super) fn forget(&mut self, id: u32) {
        self.young.remove(&id).or_else(|| self.old.remove(&id));
    }
}
