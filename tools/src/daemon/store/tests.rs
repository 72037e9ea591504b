use std::fs;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use serde_json::json;
use sparktop_model::parse::parse_frame;
use tempfile::{TempDir, tempdir};

use super::record::{RecordKind, Scan};
use super::*;
use crate::sources::recording::{Period, Track};

const START_MS: u64 = 1_768_442_400_000;
const ROOMY: Limits = Limits { max_age: Duration::from_hours(24), max_bytes: 1 << 30 };

/// A frame of a program that started at `START_MS`. Its name is its id up to a `#`.
fn frame(id: &str, second: u64) -> Frame {
    let name = id.split('#').next();
    let source = json!({"id": id, "name": name, "pid": 7, "started_unix_ms": START_MS});
    let frame = json!({
        "version": 1, "source": source, "seq": second, "elapsed_ns": second * 1_000_000_000,
        "total": {"tasks.runs": 10 * second},
    });
    parse_frame(frame.to_string().as_bytes()).unwrap()
}

fn store(limits: Limits) -> (TempDir, StoreWriter) {
    let dir = tempdir().unwrap();
    let writer = StoreWriter::open(dir.path(), limits).unwrap();
    (dir, writer)
}

fn write(writer: &mut StoreWriter, id: &str, seconds: impl IntoIterator<Item = u64>) {
    for second in seconds {
        writer.append(&frame(id, second), START_MS + second * 1000).unwrap();
    }
}

fn between(from: u64, until: u64) -> Period {
    let at = |second| format!("@{}", START_MS / 1000 + second).parse().ok();
    Period::new(at(from), at(until))
}

/// The frames' numbers, and the notes or the error.
fn read(dir: &TempDir, wanted: &str, period: &Period) -> (Vec<u64>, String) {
    match History::open(dir.path()).unwrap().read(Some(wanted), period) {
        Ok(mut reader) => {
            let frames = std::iter::from_fn(|| reader.next_frame().unwrap());
            (frames.map(|frame| frame.seq).collect(), reader.notes().join("\n"))
        }
        Err(error) => (Vec::new(), error.to_string()),
    }
}

fn read_all(dir: &TempDir, wanted: &str) -> (Vec<u64>, String) {
    read(dir, wanted, &Period::new(None, None))
}

#[test]
fn a_clock_that_is_set_back_loses_neither_a_frame_nor_the_end() {
    let (dir, mut writer) = store(ROOMY);
    for second in 0..=900 {
        let mut frame = frame("api", second);
        frame.last = second == 900;
        let set_back_ms = if second > 650 { 120_000 } else { 0 };
        writer.append(&frame, START_MS + second * 1000 - set_back_ms).unwrap();
    }
    let history = History::open(dir.path()).unwrap();
    let (track, first) =
        Track::start(history.read(Some("api"), &Period::new(None, None)).unwrap()).unwrap();
    assert!([first].into_iter().chain(track).map(|frame| frame.seq).eq(0..=900));
    let runs = history.list(None, &Period::new(None, None).in_store().unwrap()).unwrap();
    assert!(runs.len() == 1 && runs[0].ended);
}

#[test]
fn any_number_of_runs_of_one_program_is_reported_in_little_memory() {
    let (dir, mut writer) = store(ROOMY);
    for run in 0..300 {
        write(&mut writer, &format!("job#{run}"), [2 * run, 2 * run + 1]);
    }
    let mut reader =
        History::open(dir.path()).unwrap().read(Some("job"), &between(0, 600)).unwrap();
    let mut runs = 0;
    crate::sources::recording::each_last_frame(&mut reader, |_| runs += 1).unwrap();
    assert!(runs == 300 && reader.kept_bytes() < 100_000, "{runs} in {}", reader.kept_bytes());
}

fn files(dir: &TempDir) -> Vec<PathBuf> {
    folder::segments(dir.path()).unwrap().iter().map(|name| name.path(dir.path())).collect()
}

/// A store of one segment, that segment's bytes, and where each frame's record lies in them.
fn one_segment(frames: u64) -> (TempDir, Vec<u8>, Vec<std::ops::Range<usize>>) {
    let (dir, mut writer) = store(ROOMY);
    write(&mut writer, "api", 0..frames);
    let bytes = fs::read(&files(&dir)[0]).unwrap();
    let (mut end, mut places) = (0, Vec::new());
    for record in Scan::of(&bytes).records {
        let start = end;
        end += record.to_bytes().len();
        places.extend((record.kind == RecordKind::Frame).then_some(start..end));
    }
    assert_eq!(places.len() as u64, frames);
    (dir, bytes, places)
}

/// The file gets an old date, so that no reader waits for a write to end.
fn replace_segment(dir: &TempDir, bytes: &[u8]) {
    let file = fs::File::create(&files(dir)[0]).unwrap();
    io::Write::write_all(&mut &file, bytes).and_then(|()| file.set_modified(UNIX_EPOCH)).unwrap();
}

#[test]
fn a_segment_cut_at_any_byte_gives_its_whole_frames() {
    let (dir, bytes, places) = one_segment(4);
    for length in 0..=bytes.len() {
        replace_segment(&dir, &bytes[..length]);
        let whole = places.iter().filter(|place| place.end <= length).count() as u64;
        let (frames, notes) = read_all(&dir, "api");
        assert_eq!(frames, Vec::from_iter(0..whole), "{length}");
        if places.iter().any(|place| place.start < length && length < place.end) {
            assert!(notes.contains("cut-off"), "{length}: {notes}");
        }
    }
}

#[test]
fn a_byte_that_is_changed_or_missing_loses_only_its_record() {
    let (dir, bytes, places) = one_segment(4);
    for at in 0..bytes.len() {
        let others = Vec::from_iter((0..4).filter(|&n| !places[n as usize].contains(&at)));
        for change in [Some(0x01), Some(0xff), None] {
            let mut damaged = bytes.clone();
            match change {
                Some(bits) => damaged[at] ^= bits,
                // Between equal bytes, nobody can say which of them went.
                None if bytes.get(at + 1) == Some(&bytes[at]) => continue,
                None if at > 0 && bytes[at - 1] == bytes[at] => continue,
                None => _ = damaged.remove(at),
            }
            replace_segment(&dir, &damaged);
            let (frames, notes) = read_all(&dir, "api");
            assert_eq!(frames, others, "{at} {change:?}");
            assert!(notes.starts_with("skipped"), "{at} {change:?}: {notes}");
        }
    }
}

#[test]
fn a_lost_first_block_leaves_the_rest_of_its_segment() {
    let (dir, mut bytes, places) = one_segment(150);
    bytes[..4096].fill(0);
    replace_segment(&dir, &bytes);
    let beyond = (0..150).filter(|&n| places[n as usize].start >= 4096);
    assert_eq!(read_all(&dir, "api").0, Vec::from_iter(beyond));
}

#[test]
fn a_range_reads_only_the_segments_near_it() {
    let (dir, mut writer) = store(ROOMY);
    write(&mut writer, "api", (0..7200).step_by(10));
    write(&mut writer, "web", (0..7200).step_by(100));
    for far in files(&dir).iter().take(8).chain(files(&dir).iter().skip(16)) {
        fs::write(far, "reading this would give a note").unwrap();
    }
    let wanted = Vec::from_iter((3500..=3700).step_by(10));
    assert_eq!(read(&dir, "api", &between(3500, 3700)), (wanted, String::new()));
}

#[test]
fn a_long_life_is_kept_for_the_greatest_age_and_little_longer() {
    let (dir, mut writer) = store(Limits { max_age: Duration::from_secs(800), ..ROOMY });
    write(&mut writer, "api", 0..3000);
    writer.expire(START_MS + 3_050_000);
    assert_eq!(read_all(&dir, "api").0, Vec::from_iter(2200..3000));
    writer.expire(START_MS + 3_800_000);
    assert!(read_all(&dir, "api").1.ends_with("it holds no frames"));
    write(&mut writer, "api", [3800]);
    assert_eq!(read_all(&dir, "api").0, [3800]);
}

#[test]
fn the_size_is_never_passed_and_the_newest_frames_stay() {
    let max_bytes = 128 << 10;
    let size = |dir: &TempDir| -> u64 {
        files(dir).iter().map(|it| disk_usage::on_disk(it.metadata().unwrap().len())).sum()
    };
    for programs in [1, 3, 50] {
        let (dir, mut writer) = store(Limits { max_bytes, ..ROOMY });
        fs::write(dir.path().join("notes.v1"), "not ours").unwrap();
        let seconds = 3000 / programs;
        for second in 0..seconds {
            (0..programs).for_each(|id| write(&mut writer, &format!("p{id}"), [second]));
            assert!(size(&dir) <= max_bytes);
        }
        let (kept, _) = read_all(&dir, &format!("p{}", programs - 1));
        assert_eq!(kept, Vec::from_iter(kept[0]..seconds));
        assert!(kept[0] > 0 && size(&dir) > max_bytes / 2);

        drop(writer);
        let smaller = Limits { max_bytes: max_bytes / 2, ..ROOMY };
        StoreWriter::open(dir.path(), smaller).unwrap().expire(START_MS);
        assert!(size(&dir) <= max_bytes / 2 && dir.path().join("notes.v1").exists());
    }
}

#[test]
fn a_store_that_fills_up_thins_its_oldest_frames_first() {
    let (dir, mut writer) = store(ROOMY);
    write(&mut writer, "api", 0..6000);
    let now_ms = START_MS + 6_000_000;
    assert!(!writer.thin_next(now_ms));
    drop(writer);

    // Three of the ten segments must shrink to bring it under three quarters.
    let max_bytes = disk_usage::DiskUsage::of(dir.path()).unwrap().bytes / 100 * 107;
    // The second time stands for a restart, which changes nothing more.
    for _ in 0..2 {
        let mut writer = StoreWriter::open(dir.path(), Limits { max_bytes, ..ROOMY }).unwrap();
        while writer.thin_next(now_ms + 600_000) {}
        let is_kept = |n: &u64| n.is_multiple_of(10) || n % 600 == 599 || *n >= 1800;
        assert_eq!(read_all(&dir, "api"), ((0..6000).filter(is_kept).collect(), String::new()));
    }
    let mut writer = StoreWriter::open(dir.path(), Limits { max_bytes: 1, ..ROOMY }).unwrap();
    while writer.thin_next(now_ms + 600_000) {}
    assert_eq!(read(&dir, "api", &between(2380, 2402)).0, [2380, 2390, 2399, 2400, 2401, 2402]);
}

#[test]
fn a_store_that_is_removed_by_hand_comes_back_with_its_lock() {
    let (dir, mut writer) = store(ROOMY);
    write(&mut writer, "api", 0..3);
    fs::remove_dir_all(dir.path()).unwrap();
    write(&mut writer, "api", 3..5);
    assert_eq!(read_all(&dir, "api").0, [3, 4]);
    assert!(matches!(StoreWriter::open(dir.path(), ROOMY), Err(StoreError::InUse { .. })));
}

#[test]
fn frames_after_a_suspend_are_found_at_the_time_they_came() {
    let (dir, mut writer) = store(ROOMY);
    write(&mut writer, "api", 0..3);
    for second in 3..6 {
        writer.append(&frame("api", second), START_MS + (second + 30_000) * 1000).unwrap();
    }
    assert_eq!(read(&dir, "api", &between(30_004, 30_100)).0, [4, 5]);
}

#[test]
fn a_replay_goes_on_from_where_each_run_ends() {
    let (dir, mut writer) = store(ROOMY);
    write(&mut writer, "api#first", 0..4);
    write(&mut writer, "api#twin", 2..5);
    write(&mut writer, "api#next", 6..8);
    let reader = History::open(dir.path()).unwrap().read(None, &Period::new(None, None));
    let (track, _) = Track::start(reader.unwrap()).unwrap();
    assert_eq!(Vec::from_iter(track.map(|frame| frame.seq)), [1, 2, 3, 3, 4, 6, 7]);
}

#[test]
fn what_is_not_there_is_answered_with_what_is() {
    let (dir, mut writer) = store(ROOMY);
    write(&mut writer, "api", [0, 1, 5000, 5001]);
    write(&mut writer, "../../etc/x", [9]);
    assert!(read_all(&dir, "apj").1.ends_with("it has no `apj`; it has `../../etc/x`, `api`"));
    assert_eq!(read_all(&dir, "7/../../etc/x").0, [9]);
    let period = between(2000, 2600);
    let [before, after] = [1, 5000].map(|second| period.zone().time(START_MS + second * 1000));
    let wanted = format!("is from {before}, and the first frame after that is from {after}");
    assert!(read(&dir, "api", &period).1.ends_with(&wanted));

    fs::write(files(&dir)[0].with_extension("v2"), "").unwrap();
    assert!(History::open(dir.path()).err().unwrap().to_string().contains("version 2"));
}

fn found(dir: &TempDir, period: &Period) -> Vec<(String, &'static str, u64, u64)> {
    let (all, _) =
        History::open(dir.path()).unwrap().findings(None, &period.in_store().unwrap()).unwrap();
    let second = |ms: Option<u64>| (ms.unwrap() - START_MS) / 1000;
    let row = |it: &StoredFinding| {
        (
            it.source.name.clone(),
            it.finding.kind.word(),
            second(it.finding.from_unix_ms),
            second(it.finding.until_unix_ms),
        )
    };
    all.iter().map(row).collect()
}

#[test]
fn findings_are_found_whole_across_segments_with_or_without_the_index() {
    use sparktop_model::finding::{Finding, FindingKind};

    let (dir, mut writer) = store(ROOMY);
    for second in 0..1500 {
        for (id, kind, seconds) in
            [("api", FindingKind::Backlog, 500..1300), ("jobs", FindingKind::Deadlock, 7..9)]
        {
            let mut frame = frame(id, second);
            let (from_ns, until_ns) = (seconds.start * 1_000_000_000, frame.elapsed_ns);
            frame.findings.extend(seconds.contains(&second).then(|| Finding {
                from_ns,
                until_ns,
                ..Finding::new(kind, "".into())
            }));
            writer.append(&frame, START_MS + second * 1000).unwrap();
        }
    }
    drop(writer);
    let (always, both) = (
        Period::new(None, None),
        [("jobs".to_owned(), "deadlock", 7, 8), ("api".to_owned(), "backlog", 500, 1299)],
    );
    assert_eq!(found(&dir, &always), both);
    assert_eq!(found(&dir, &between(0, 100)), both[..1]);

    fs::remove_dir_all(dir.path().join("findings")).unwrap();
    assert_eq!(found(&dir, &always), both);
    let mut writer = StoreWriter::open(dir.path(), ROOMY).unwrap();
    assert_eq!(std::iter::repeat_with(|| writer.index_next()).take_while(|&it| it).count(), 6);
    // The index alone now has the answer.
    for name in folder::segments(dir.path()).unwrap() {
        fs::write(name.path(dir.path()), "").unwrap();
    }
    assert_eq!(found(&dir, &always), both);
    writer.expire(u64::MAX);
    assert_eq!(fs::read_dir(dir.path().join("findings")).unwrap().count(), 0);
}
