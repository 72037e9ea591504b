//! Another process's memory. It changes while we read, so nothing that comes from it is trusted.

use std::io::{self, IoSliceMut};

/// Linux's limit on the ranges of one call.
const MOST_RANGES: usize = 1024;

/// Bytes by address. A test may stand in for a process.
pub trait Memory {
    /// Fills `bytes`, or fails.
    fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()>;

    /// Gives `each` the index and the bytes of every record that can be read.
    fn gather(&self, addresses: &[u64], length: usize, each: &mut dyn FnMut(usize, &[u8])) {
        for (batch, addresses) in addresses.chunks(MOST_RANGES).enumerate() {
            let ranges = Vec::from_iter(addresses.iter().map(|&address| (address, length)));
            self.gather_ranges(&ranges, &mut |index, bytes| {
                each(batch * MOST_RANGES + index, bytes)
            });
        }
    }

    /// The same for records that each have their own address and length.
    fn gather_ranges(&self, ranges: &[(u64, usize)], each: &mut dyn FnMut(usize, &[u8])) {
        for (index, &(address, length)) in ranges.iter().enumerate() {
            self.bytes(address, length).into_iter().for_each(|bytes| each(index, &bytes));
        }
    }

    /// The caller bounds `length`.
    fn bytes(&self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.read(address, &mut bytes).map(|()| bytes)
    }

    /// The caller bounds `count`.
    fn words(&self, address: u64, count: usize) -> io::Result<Vec<u64>> {
        Ok(words_of(&self.bytes(address, 8 * count)?).collect())
    }

    /// A number of up to 8 bytes.
    fn number(&self, address: u64, size: usize) -> Option<u64> {
        let mut bytes = [0; 8];
        self.read(address, bytes.get_mut(..size)?).ok().map(|()| u64::from_le_bytes(bytes))
    }

    /// One 64-bit word.
    fn word(&self, address: u64) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes).map(|()| u64::from_le_bytes(bytes))
    }
}

/// The whole 64-bit words.
pub fn words_of(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word))
}

/// The number of so many bytes, up to 8, at an offset.
pub fn number_at(bytes: &[u8], offset: usize, size: usize) -> Option<u64> {
    let mut word = [0; 8];
    word.get_mut(..size)?.copy_from_slice(bytes.get(offset..offset.checked_add(size)?)?);
    Some(u64::from_le_bytes(word))
}

/// A running process, which goes on meanwhile.
#[derive(Clone, Copy, Debug)]
pub struct ProcessMemory {
    /// As we know it.
    pub pid: u32,
}

impl ProcessMemory {
    /// Reads the ranges one after another, and gives how many bytes that was up to the first gap.
    #[cfg(target_os = "linux")]
    fn read_ranges(self, ranges: &[(u64, usize)], bytes: &mut [u8]) -> io::Result<usize> {
        use nix::sys::uio::{RemoteIoVec, process_vm_readv};

        let ranges = Vec::from_iter(
            ranges.iter().map(|&(base, len)| RemoteIoVec { base: base as usize, len }),
        );
        Ok(process_vm_readv(
            nix::unistd::Pid::from_raw(self.pid as i32),
            &mut [IoSliceMut::new(bytes)],
            &ranges,
        )?)
    }

    #[cfg(not(target_os = "linux"))]
    fn read_ranges(self, _: &[(u64, usize)], bytes: &mut [u8]) -> io::Result<usize> {
        let _ = IoSliceMut::new(bytes);
        Err(io::ErrorKind::Unsupported.into())
    }

    /// As much from `address` on as is mapped and fits.
    pub fn read_some(self, address: u64, bytes: &mut [u8]) -> io::Result<usize> {
        self.read_ranges(&[(address, bytes.len())], bytes)
    }
}

impl Memory for ProcessMemory {
    fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        match self.read_some(address, bytes)? == bytes.len() {
            true => Ok(()),
            false => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }

    fn gather_ranges(&self, ranges: &[(u64, usize)], each: &mut dyn FnMut(usize, &[u8])) {
        let (mut bytes, mut next) = (Vec::new(), 0);
        while let Some(batch) = ranges[next..].chunks(MOST_RANGES).next() {
            bytes.resize(bytes.len().max(batch.iter().map(|it| it.1).sum()), 0);
            let length = self.read_ranges(batch, &mut bytes).unwrap_or(0);
            let mut rest = &bytes[..length];
            for &(_, length) in batch {
                next += 1;
                let Some(record) = rest.split_off(..length) else { break };
                each(next - 1, record);
            }
        }
    }
}

/// A copy of some of a thread's stack.
#[derive(Clone, Debug, Default)]
pub(crate) struct StackCopy {
    pub(crate) start: u64,
    pub(crate) bytes: Vec<u8>,
}

impl Memory for StackCopy {
    fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        let rest = address.checked_sub(self.start).and_then(|at| self.bytes.get(at as usize..));
        bytes.copy_from_slice(
            rest.and_then(|it| it.get(..bytes.len())).ok_or(io::ErrorKind::UnexpectedEof)?,
        );
        Ok(())
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn records_that_cannot_be_read_are_passed_over() {
        let numbers = Vec::from_iter(0..3000_u64);
        let address = |it: &u64| {
            if it.is_multiple_of(1000) {
                8
            } else {
                std::ptr::from_ref(it).expose_provenance() as u64
            }
        };
        let (addresses, mut read) = (Vec::from_iter(numbers.iter().map(address)), Vec::new());
        let memory = ProcessMemory { pid: std::process::id() };
        memory.gather(&addresses, 8, &mut |index, bytes| {
            read.push((index as u64, number_at(bytes, 0, 8)))
        });
        assert!(
            read.into_iter().eq((0..3000).filter(|it| it % 1000 != 0).map(|it| (it, Some(it))))
        );
    }
}
