//! Files and stacks that are not what they should be.

use std::path::Path;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Binary;
use crate::address_space::{AddressSpace, Binaries};
use crate::elf::Storage;
use crate::files::Files;
use crate::memory::{ProcessMemory, StackCopy};
use crate::proc::ProcFs;
use crate::registers::{BP, PC, Registers, SP};
use crate::unwind::unwind;

const SOURCE: &str =
    "static int twice(int x) { return 2 * x; }\nint main(int count) { return twice(count); }";

/// A small program with debug info. Rust needs the same compiler to link.
static PROGRAM: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.c"), SOURCE).unwrap();
    let mut compiler = std::process::Command::new("cc");
    assert!(
        compiler
            .args(["-O1", "-g", "-w", "-Wl,-z,noseparate-code", "a.c"])
            .current_dir(&folder)
            .status()
            .unwrap()
            .success()
    );
    std::fs::read(folder.path().join("a.out")).unwrap()
});

fn files() -> Files {
    Files::of(&ProcFs::default(), &ProcFs::default().own())
}

/// The line of `main`, after all that a stack would ask of the file.
fn read(storage: Storage) -> Option<u32> {
    let binary = Binary::open(storage, Path::new("/nowhere/a.out"), true, &files())?;
    for address in (0..0x1000).step_by(7) {
        let _ = (
            binary.rule(address),
            binary.locations(address),
            binary.debug_info().map(|it| it.function_at(address)),
        );
    }
    binary.has_lines().then_some(())?;
    binary.locations(binary.symbols()?.named("main")?.start).last()?.line
}

#[test]
fn a_sound_file_has_its_lines_even_with_a_terabyte_after_it() {
    let file = tempfile::tempfile().unwrap();
    std::io::Write::write_all(&mut &file, &PROGRAM).unwrap();
    file.set_len(1 << 40).unwrap();
    assert_eq!(read(Storage::File(file)), Some(2));
}

#[test]
fn a_process_may_exec_or_end_while_it_is_read() {
    for _ in 0..10 {
        let script = "exec /bin/sh -c 'exec /bin/sh -c \"exec /bin/true\"'";
        let mut child = std::process::Command::new("/bin/sh").args(["-c", script]).spawn().unwrap();
        let mut inspector =
            crate::Inspector::new(ProcFs::default(), child.id(), Binaries::default(), false)
                .unwrap();
        while child.try_wait().unwrap().is_none() {
            let look = inspector.look(crate::Depth { samples: true, tasks: true });
            assert!(look.is_none_or(|it| it.threads.len() <= 1));
        }
        assert!(inspector.has_ended());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(14), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_cut_or_damaged_file_is_read_as_far_as_it_goes(
        damage in prop::collection::vec((any::<prop::sample::Index>(), prop::sample::select(vec![0, 1, 0x7f, 0x80, 0xff]), 1..9_usize), 0..12),
        end in prop::option::weighted(0.2, any::<prop::sample::Index>()),
    ) {
        let mut bytes = PROGRAM.clone();
        for (at, byte, length) in &damage {
            bytes.iter_mut().skip(at.index(PROGRAM.len())).take(*length).for_each(|it| *it = *byte);
        }
        bytes.truncate(end.map_or(usize::MAX, |it| it.index(PROGRAM.len())));
        let line = read(Storage::Bytes(bytes));
        prop_assert!(line == Some(2) || end.is_some() || !damage.is_empty());
    }

    #[test]
    fn a_garbage_or_cyclic_stack_has_an_end(words in prop::collection::vec((0..4_u8, any::<u64>()), 1..400)) {
        thread_local! {
            static SPACE: AddressSpace =
                AddressSpace::new(ProcFs::default().own(), ProcessMemory { pid: std::process::id() }, files(), Binaries::default());
        }
        const START: u64 = 0x7000_0000;
        let code = |bits: u64| (read as *const () as u64).wrapping_add_signed(i64::from(bits as i16) * 8);
        let word = |&(kind, bits): &(u8, u64)| match kind {
            0 | 1 => code(bits),
            2 => START + bits % (8 * words.len() as u64) / 8 * 8,
            _ => bits,
        };
        let stack = StackCopy { start: START, bytes: words.iter().map(word).flat_map(u64::to_le_bytes).collect() };
        let registers = Registers::from_iter([(PC, code(words[0].1)), (SP, START), (BP, word(&words[words.len() / 2]))]);
        let frames = SPACE.with(|space| unwind(space, registers, true, &stack).frames);
        prop_assert!(frames.len() <= words.len() + 1);
        prop_assert!(frames.is_sorted_by(|inner, outer| inner.registers.get(SP) < outer.registers.get(SP)));
    }
}
