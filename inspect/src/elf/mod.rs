//! The headers of a 64-bit little-endian ELF file, and the way to its sections.

mod section;

use std::rc::Rc;

use gimli::Reader;
use object::elf::{self, CompressionHeader64, FileHeader64, ProgramHeader64, SectionHeader64};
use object::read::elf::NoteIterator;
use object::{CompressedData, CompressionFormat, LittleEndian, Pod};

pub(crate) use self::section::{Section, Storage};

type Header = FileHeader64<LittleEndian>;
const LE: LittleEndian = LittleEndian;

/// A compressed section has to be unpacked whole.
const LARGEST_UNPACKED: u64 = 256 << 20;

pub(crate) struct Elf {
    storage: Rc<Storage>,
    segments: Vec<ProgramHeader64<LittleEndian>>,
    sections: Vec<(String, SectionHeader64<LittleEndian>)>,
}

impl Elf {
    /// One that lacks its sections, as an image from memory does, still has its segments.
    pub(crate) fn parse(storage: Storage) -> Option<Self> {
        let (segments, sections) = Default::default();
        let mut file = Self { storage: Rc::new(storage), segments, sections };
        let header = *file.records::<Header>(0, 1)?.first()?;
        let ident = header.e_ident;
        ((ident.magic, ident.class, ident.data)
            == (elf::ELFMAG, elf::ELFCLASS64, elf::ELFDATA2LSB))
            .then_some(())?;
        file.segments = file.records(header.e_phoff.get(LE), header.e_phnum.get(LE).into())?;
        let headers = file
            .records::<SectionHeader64<_>>(header.e_shoff.get(LE), header.e_shnum.get(LE).into())
            .unwrap_or_default();
        if let Some(names) =
            headers.get(usize::from(header.e_shstrndx.get(LE).0)).map(|it| file.raw(it))
        {
            let name = |it: &SectionHeader64<_>| {
                let mut name = names.tail(it.sh_name.get(LE).into())?;
                name.truncate(name.len().min(32)).ok()?;
                name.text_at(0)
            };
            file.sections = headers.iter().filter_map(|it| Some((name(it)?, *it))).collect();
        }
        Some(file)
    }

    fn records<T: Pod>(&self, offset: u64, count: usize) -> Option<Vec<T>> {
        let mut words = vec![0_u64; (count * size_of::<T>()).div_ceil(8)];
        let bytes = &mut object::pod::bytes_of_slice_mut(&mut words)[..count * size_of::<T>()];
        self.storage.read_at(bytes, offset).ok()?;
        Some(object::pod::slice_from_bytes(bytes, count).ok()?.0.to_vec())
    }

    fn raw(&self, header: &SectionHeader64<LittleEndian>) -> Section {
        Section::new(Rc::clone(&self.storage), header.sh_offset.get(LE), header.sh_size.get(LE))
    }

    fn header(&self, name: &str) -> Option<&SectionHeader64<LittleEndian>> {
        let has_bytes = |it: &&SectionHeader64<_>| {
            it.sh_type.get(LE) != elf::SHT_NOBITS && it.sh_size.get(LE) > 0
        };
        self.sections.iter().find(|it| it.0 == name).map(|it| &it.1).filter(has_bytes)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.header(name).is_some()
    }

    pub(crate) fn address_of(&self, name: &str) -> Option<u64> {
        Some(self.header(name)?.sh_addr.get(LE))
    }

    pub(crate) fn section(&self, name: &str) -> Option<Section> {
        let header = self.header(name)?;
        if !header.sh_flags.get(LE).contains(elf::SHF_COMPRESSED) {
            return Some(self.raw(header));
        }
        let compression = *self
            .records::<CompressionHeader64<LittleEndian>>(header.sh_offset.get(LE), 1)?
            .first()?;
        let format = match compression.ch_type.get(LE) {
            elf::ELFCOMPRESS_ZLIB => CompressionFormat::Zlib,
            elf::ELFCOMPRESS_ZSTD => CompressionFormat::Zstandard,
            _ => return None,
        };
        let (mut packed, uncompressed_size) =
            (self.raw(header).tail(size_of_val(&compression) as u64)?, compression.ch_size.get(LE));
        let mut data = vec![
            0;
            (uncompressed_size.max(packed.len() as u64) <= LARGEST_UNPACKED)
                .then(|| packed.len())?
        ];
        packed.read_slice(&mut data).ok()?;
        let unpacked =
            CompressedData { format, data: &data, uncompressed_size }.decompress().ok()?;
        Some(Section::of_bytes(unpacked.into_owned()))
    }

    pub(crate) fn whole(&self) -> Section {
        Section::new(Rc::clone(&self.storage), 0, u64::MAX)
    }

    fn segments(
        &self,
        kind: elf::ProgramType,
    ) -> impl Iterator<Item = &ProgramHeader64<LittleEndian>> {
        self.segments.iter().filter(move |it| it.p_type.get(LE) == kind)
    }

    /// What the file has from this address to the end of its segment.
    pub(crate) fn at(&self, address: u64) -> Option<Section> {
        self.segments(elf::PT_LOAD).find_map(|it| {
            let inside = address.checked_sub(it.p_vaddr.get(LE))?;
            let length = it.p_filesz.get(LE).checked_sub(inside).filter(|&length| length > 0)?;
            Some(Section::new(
                Rc::clone(&self.storage),
                it.p_offset.get(LE).checked_add(inside)?,
                length,
            ))
        })
    }

    /// The address that it was linked for, of the code that is mapped from this offset.
    pub(crate) fn address_of_code(&self, offset: u64) -> Option<u64> {
        const PAGE: u64 = 4096;

        self.segments(elf::PT_LOAD).filter(|it| it.p_flags.get(LE).contains(elf::PF_X)).find_map(
            |it| {
                let start = it.p_offset.get(LE);
                let is_inside = (start / PAGE * PAGE..start.saturating_add(it.p_filesz.get(LE)))
                    .contains(&offset);
                is_inside.then(|| it.p_vaddr.get(LE).wrapping_sub(start).wrapping_add(offset))
            },
        )
    }

    pub(crate) fn eh_frame_hdr(&self) -> Option<u64> {
        Some(self.segments(elf::PT_GNU_EH_FRAME).next()?.p_vaddr.get(LE))
    }

    /// How far below the thread pointer a program's thread-locals begin.
    pub(crate) fn thread_locals_size(&self) -> Option<u64> {
        let block = self.segments(elf::PT_TLS).next()?;
        let (start, align) = (block.p_vaddr.get(LE), block.p_align.get(LE).max(1));
        start
            .checked_add(block.p_memsz.get(LE))?
            .checked_next_multiple_of(align)
            .map(|end| end - start)
    }

    pub(crate) fn build_id(&self) -> Option<Vec<u8>> {
        self.segments(elf::PT_NOTE).find_map(|segment| {
            let words = self.records::<u32>(
                segment.p_offset.get(LE),
                segment.p_filesz.get(LE).min(4096) as usize / 4,
            )?;
            let notes = NoteIterator::<Header>::new(
                LE,
                segment.p_align.get(LE),
                object::pod::bytes_of_slice(&words),
            )
            .ok()?;
            let mut notes = notes.map_while(Result::ok);
            let note = notes.find(|it| {
                it.name() == elf::ELF_NOTE_GNU && it.n_type(LE) == elf::NT_GNU_BUILD_ID
            })?;
            Some(note.desc().to_vec())
        })
    }
}
