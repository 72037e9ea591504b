use std::io::{Cursor, Write};

use sparktop_model::frame::Frame;
use sparktop_model::window::Window;

use crate::sources::recording::{Reader, RecordingError, Track};

const OLD: &str = "SCHED 7ms: gomaxprocs=3 idleprocs=1 threads=9 spinningthreads=2 idlethreads=4 \
    runqueue=50 [6 0 11]\n";
const DETAILED: &str = "SCHED 130ms: gomaxprocs=3 idleprocs=1 threads=5 spinningthreads=1 \
    needspinning=0 idlethreads=1 runqueue=2 gcwaiting=false nmidlelocked=-1 stopwait=0 \
    sysmonwait=false
  P0: status=1 schedtick=700 syscalltick=0 m=0 runqsize=4 gfreecnt=0 timerslen=0
  P1: status=0 schedtick=800 syscalltick=0 m=nil runqsize=0 gfreecnt=0 timerslen=0
  P2: status=1 schedtick=900 syscalltick=0 m=2 runqsize=0 gfreecnt=0 timerslen=0
  M2: p=2 curg=nil mallocing=0 throwing=0 preemptoff= locks=0 dying=0 spinning=true blocked=false lockedg=nil
  M0: p=0 curg=1 mallocing=0 throwing=0 preemptoff=gcing locks=0 dying=0 spinning=false blocked=false lockedg=-1
  G1: status=2() m=0 lockedm=nil
  G2: status=4(force gc (idle)) m=nil lockedm=nil
  G3: status=6() m=nil lockedm=nil
";

/// In the form of Go 1.25, with one goroutine in each P's queue.
fn line(ms: u64, global: u64, ticks: &[u32]) -> String {
    let list: String = ticks.iter().map(|it| format!("{it} ")).collect();
    format!(
        "SCHED {ms}ms: gomaxprocs={} idleprocs=0 threads=4 spinningthreads=0 needspinning=1 \
         idlethreads=1 runqueue={global} [ {}] schedticks=[ {list}]\n",
        ticks.len(),
        "1 ".repeat(ticks.len())
    )
}

fn lines(times: &[u64]) -> String {
    times.iter().map(|&ms| line(ms, 0, &[1])).collect()
}

fn reader(bytes: impl Into<Vec<u8>>) -> Result<Reader, RecordingError> {
    Reader::new(Cursor::new(bytes.into()), None)
}

fn read(bytes: impl Into<Vec<u8>>) -> Result<(Vec<Frame>, String), RecordingError> {
    let (mut reader, mut frames) = (reader(bytes)?, Vec::new());
    while let Some(frame) = reader.next_frame()? {
        frames.push(frame);
    }
    Ok((frames, reader.notes().join("\n")))
}

fn frames(bytes: impl Into<Vec<u8>>) -> Vec<Frame> {
    read(bytes).unwrap().0
}

fn numbers(frames: &[Frame]) -> String {
    let numbers = frames.iter().map(|it| (it.elapsed_ns, &it.gauges, &it.processors));
    serde_json::to_string(&Vec::from_iter(numbers)).unwrap()
}

fn column(frame: &Frame, name: &str) -> Vec<u64> {
    frame.processors().iter().filter_map(|it| it.get(name)).collect()
}

/// The number of each frame's run.
fn runs(frames: &[Frame]) -> String {
    frames.iter().map(|it| &it.source.id[3..]).collect()
}

#[test]
fn a_line_gives_its_own_numbers_and_no_others() {
    for text in [OLD.to_owned(), OLD.replace(" runq", " novel=x more=[ 1 ] runq")] {
        let (frames, notes) = read(text).unwrap();
        assert_eq!((frames.len(), frames[0].elapsed_ns, &*notes), (1, 7_000_000, ""));
        assert_eq!(
            serde_json::to_value(&frames[0].gauges).unwrap(),
            serde_json::json!({"tasks.ready": 67, "queue.global": 50, "threads.alive": 9,
                "threads.idle": 4, "threads.spinning": 2, "processors.idle": 1})
        );
        assert_eq!(column(&frames[0], "tasks.ready"), [6, 0, 11]);
        assert_eq!(frames[0].total.iter().count(), 0);
    }
}

#[test]
fn a_panic_gives_states_and_goroutines() {
    let all = frames(line(100, 0, &[1, 1, 1]) + DETAILED + "panic: boom\n");
    let states = Vec::from_iter(all[1].processors().iter().map(|it| it.state.word()));
    assert_eq!((&*runs(&all), states), ("11", vec!["running", "halted", "searching"]));
    let levels = ["tasks.alive", "tasks.ready", "tasks.slices"].map(|name| all[1].get(name));
    assert_eq!(levels, [Some(2), Some(6), Some(2400)]);
    // Goroutines may be missing from a block that is cut off or torn.
    for text in [DETAILED.to_owned(), DETAILED.replace("G2", "Glog\n2") + "more\n"] {
        assert_eq!(frames(text)[0].get("tasks.alive"), None);
    }
    let (all, notes) = read(DETAILED.replace("P1", "Plog\n1") + OLD).unwrap();
    assert!(all.len() == 1 && notes.contains("dropped 1 sample"), "{notes}");
}

#[test]
fn totals_outlast_processors_and_wrapping() {
    let ticks: [&[u32]; 4] = [&[u32::MAX, 10], &[4], &[5, 12, 3], &[6, 13]];
    let all = frames(String::from_iter((0..).zip(ticks).map(|(n, it)| line(n * 100, 0, it))));
    let totals = all.iter().map(|it| it.get("tasks.slices").unwrap() - u64::from(u32::MAX));
    assert_eq!(Vec::from_iter(totals), [10, 15, 21, 23]);
    assert_eq!(Vec::from_iter(all.iter().map(|it| it.processors().len())), [2, 1, 3, 2]);
}

#[test]
fn processes_are_told_apart() {
    for (times, wanted) in [
        (&[0, 100, 0, 101, 202, 303][..], "112222"),
        (&[0, 100, 200, 300, 0, 99, 200, 301, 400, 900], "1111222222"),
        (&[0, 100, 200, 0, 300, 100, 400, 210, 310, 510], "1112121221"),
        (&[5000, 5100, 9000, 40, 140], "11122"),
    ] {
        assert_eq!(runs(&frames(lines(times))), wanted, "{times:?}");
    }
    assert_eq!(runs(&frames(line(100, 0, &[90]) + &line(200, 0, &[3]))), "12");
}

#[test]
fn a_track_plays_restarts_in_turn_and_returns_from_a_child() {
    let played = |times: &[u64]| {
        let (track, first) = Track::start(reader(lines(times)).unwrap()).unwrap();
        runs(&Vec::from_iter([first].into_iter().chain(track)))
    };
    assert_eq!(played(&[0, 100, 200, 0, 100]), "11122");
    assert_eq!(played(&[0, 100, 200, 0, 300, 400, 500, 600, 700]), "111211");
}

#[test]
fn collected_and_resaved_captures_read_like_clean_ones() {
    const TIME: &str = "2026-03-01T10:00:00.123456789Z";
    let clean = line(30, 5, &[1, 2, 3]) + DETAILED + &line(230, 7, &[701, 802, 903]);
    type Form<'a> = &'a dyn Fn(&str) -> String;
    let forms: [(Form, bool); 15] = [
        (&|it| format!("{it}\r"), false),
        (&|it| format!("\x1b[36mapi-1  |\x1b[0m {TIME} \x1b[1;31m{it}\x1b[0m\n"), true),
        (&|it| format!("{{\"textPayload\":\"\\u001b[31m{it}\",\"timestamp\":\"{TIME}\"}}\n"), true),
        (
            &|it| {
                format!("{{\"jsonPayload\":{{\"message\":\"{it}\"}},\"timestamp\":\"{TIME}\"}}\n")
            },
            true,
        ),
        (
            &|it| {
                format!(
                    "{{\"events\":[{{\"timestamp\":1772359200123,\"message\":\"{it}\\n\"}}]}}\n"
                )
            },
            true,
        ),
        (
            &|it| {
                format!(
                    "  {{\n    \"textPayload\": \"{it}\",\n    \"severity\": \"ERROR\"\n  }},\n"
                )
            },
            false,
        ),
        (&|it| format!("\u{feff}{it}\r\n"), false),
        (&|it| format!("{{\"level\":\"info\"}}\nup {{\n{it}\n"), false),
        (&|it| format!("Mar 01 10:00:00 box api[42]: {}\n", it.trim()), false),
        (&|it| format!("{TIME} {it}\n"), true),
        (&|it| format!("api-1  | {TIME} {it}\n"), true),
        (&|it| format!("{TIME} stderr F {it}\n"), true),
        (
            &|it| {
                let (head, tail) = it.split_at(9);
                format!("{TIME} stderr P {head}\n{TIME} stdout F x\n{TIME} stderr F {tail}\n")
            },
            true,
        ),
        (
            &|it| format!("{{\"log\":\"{it}\\n\",\"stream\":\"stderr\",\"time\":\"{TIME}\"}}\n"),
            true,
        ),
        (
            &|it| {
                format!("{{\"MESSAGE\":\"{it}\",\"__REALTIME_TIMESTAMP\":\"1772359200123456\"}}\n")
            },
            true,
        ),
    ];
    let wanted = numbers(&frames(&*clean));
    for (form, has_time) in forms {
        let text: String = clean.lines().map(form).collect();
        let all = frames(&*text);
        assert_eq!((numbers(&all), &*runs(&all)), (wanted.clone(), "111"), "{text}");
        assert_eq!(all[0].source.started_unix_ms, has_time.then_some(1_772_359_200_093));
    }
    let utf16 =
        Vec::from_iter(format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(numbers(&frames(zstd::encode_all(&utf16[..], 1).unwrap())), wanted);
    let source = &frames(format!("Mar 01 10:00:00 box api[42]: {OLD}"))[0].source.clone();
    assert_eq!((&*source.name, source.pid), ("api", Some(42)));
}

#[test]
fn a_torn_line_is_never_misread() {
    let (whole, next) = (line(120, 34, &[56, 78]), line(220, 0, &[57, 79]));
    for log in ["log\n", "7\n", "n=7\n", ".", "[INFO] 8 9]\n\n"] {
        for at in "SCHED ".len()..whole.len() {
            // The runtime writes each key in one piece with the space and the `=` around it.
            let is_letter = |at: usize| whole.as_bytes()[at].is_ascii_alphabetic();
            if is_letter(at - 1) || is_letter(at) && !whole.as_bytes()[at - 1].is_ascii_digit() {
                continue;
            }
            let torn = [&whole[..at], log, &whole[at..]].concat();
            let (all, notes) = read(torn.clone() + &next).unwrap();
            assert_eq!(numbers(&all), numbers(&frames(&*next)), "{torn}");
            assert!(notes.contains("dropped 1 sample"), "{torn}{notes}");
        }
    }
}

#[test]
fn a_live_pipe_gives_each_frame_as_its_line_ends() {
    let (output, mut input) = std::io::pipe().unwrap();
    input.write_all(b"starting\n").unwrap();
    let mut reader = Reader::new(output, None).unwrap();
    for ms in [0, 100] {
        input.write_all(lines(&[ms]).as_bytes()).unwrap();
        assert_eq!(reader.next_frame().unwrap().unwrap().elapsed_ns, ms * 1_000_000);
    }
}

#[test]
fn a_capture_without_frames_says_why() {
    for (text, wanted) in [
        (OLD.replace("[6", "log\n[6"), "torn"),
        (OLD.replace("7ms", "99999999999999999ms"), "torn"),
        (line(0, 0, &[1; 16_385]), "16384 processors"),
        ("SCHED is a word\n".to_owned(), "not a sparktop recording"),
    ] {
        let error = read(text).unwrap_err().to_string();
        assert!(error.contains(wanted), "{error}");
    }
}

#[test]
fn mutated_captures_cause_no_panic_and_no_total_falls() {
    let clean = lines(&[0, 100]) + DETAILED + &line(230, 3, &[701, 801]) + OLD + DETAILED;
    let pieces =
        ["SCHED ", "\n", " ", "[", "]", "=", "0", "4294967", "9999999999", "é", "{", "  P"];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let mut bytes = clean.clone().into_bytes();
        for _ in 0..random.usize(1..8) {
            let at = random.usize(..bytes.len());
            let end = bytes.len().min(at + random.usize(..3));
            bytes.splice(at..end, random.choice(pieces).unwrap().bytes());
        }
        let Ok((all, _)) = read(bytes) else { continue };
        for (was, now) in all.iter().zip(&all[1..]).filter(|(a, b)| a.source == b.source) {
            let _ = (now.to_string(), Window::between(was, now).digest());
            let slices = was.get("tasks.slices").zip(now.get("tasks.slices"));
            assert!(was.elapsed_ns <= now.elapsed_ns && slices.is_none_or(|(a, b)| a <= b));
        }
    }
}
