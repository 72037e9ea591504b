//! How findings begin, last and end, whatever their kind.

use super::scenarios::{CLUSTER, run};
use super::*;

const SERIAL: &str = "0/state=running 0/time.busy_ns=1 0/os.cpu_ns=1";
const TINY: &str = "*/state=running */time.busy_ns=1 */os.cpu_ns=1 making=1";
const ASLEEP: &str = "0/poll=GET 0/time.busy_ns=1";

#[test]
fn a_finding_rides_out_a_pause_and_ends_after_a_long_one() {
    let phases = [(3000, SERIAL), (900, ""), (3000, SERIAL), (5000, ""), (3000, SERIAL)];
    for interval_ms in INTERVALS_MS {
        let frames = annotated(run(CLUSTER, &phases).frames(interval_ms));
        let mut shown =
            Vec::from_iter(frames.iter().map(|it| it.findings.iter().any(|it| it.active)));
        shown.dedup();
        assert_eq!(shown, [false, true, false, true], "every {interval_ms}");
        let whole = &frames.last().unwrap().findings;
        assert_eq!(Vec::from_iter(whole.iter().map(|it| it.active)), [false, true]);
        assert_eq!(whole[1].from_unix_ms, Some(1_000_000 + whole[1].from_ns / MS));
    }
}

#[test]
fn a_short_job_is_judged_as_a_whole() {
    assert_eq!(kinds(&run(CLUSTER, &[(400, TINY)]).findings(250)), "tiny-sparks");
    assert_eq!(run(CLUSTER, &[(20, TINY)]).findings(250), []);
    assert_eq!(run(CLUSTER, &[(400, SERIAL)]).findings(250), []);
}

#[test]
fn polls_that_block_now_and_then_are_judged_over_the_whole_run() {
    let found = |count| {
        let phases = [(100, "0/time.busy_ns=1 polls_ms=100"), (1400, "")].repeat(count);
        kinds(&run(CLUSTER, &phases).findings(250))
    };
    assert_eq!([found(3), found(12)], ["", "hog"]);
}

#[test]
fn frames_that_are_far_apart_give_times_that_hold_the_whole_poll() {
    let times = |before_ms, length_ms| {
        let found =
            run(CLUSTER, &[(before_ms, ""), (length_ms, ASLEEP), (5000, "")]).findings(2000);
        Vec::from_iter(found.iter().map(|it| [it.from_ns / MS, it.until_ns / MS]))
    };
    assert_eq!(times(2100, 3000), [[2100, 5100]]);
    assert_eq!(times(3700, 500), [[3700, 4200]]);
    assert_eq!(times(2100, 1000), [[2000, 4000]], "no frame saw it");
}

#[test]
fn one_long_step_of_serial_work_is_not_enough() {
    let found =
        |length_ms| run(CLUSTER, &[(2000, ""), (length_ms, SERIAL), (4000, "")]).findings(2000);
    assert_eq!([kinds(&found(1600)), kinds(&found(4000))], ["", "serial"]);
}

#[test]
fn a_viewer_that_comes_late_is_not_told_of_the_past() {
    let frames = run(CLUSTER, &[(1000, ASLEEP), (9000, TINY), (3000, "")]).frames(250);
    assert_eq!(annotated(frames[40..].to_vec()).pop().unwrap().findings, []);

    let mut dump = frames[40].clone();
    Tracker::from_start().annotate(&mut dump);
    assert_eq!(kinds(&dump.findings), "hog tiny-sparks");
}

#[test]
fn a_stopped_process_has_no_hog() {
    let mut frames = run(CLUSTER, &[(1100, ""), (5000, ASLEEP), (500, "")]).frames(250);
    frames.retain(|it| !(1100 * MS..6200 * MS).contains(&it.elapsed_ns));
    assert_eq!(kinds(&annotated(frames.clone()).pop().unwrap().findings), "hog");
    frames.iter_mut().flat_map(|it| &mut it.sites).for_each(|site| site.samples = 1);
    assert_eq!(annotated(frames).pop().unwrap().findings, []);
}

#[test]
fn frames_that_repeat_or_go_back_change_nothing() {
    let serial = run(CLUSTER, &[(4000, SERIAL)]);
    let frames = serial.frames(250);
    let muddled = frames.iter().flat_map(|it| [frames[0].clone(), it.clone(), it.clone()]);
    assert_eq!(annotated(muddled.collect()).pop().unwrap().findings, serial.findings(250));
}

#[test]
fn one_that_began_before_a_range_is_as_long_as_its_dates_say() {
    let whole = run(CLUSTER, &[(3000, ASLEEP)]).findings(250).remove(0);
    let in_range = Finding { until_ns: 2000 * MS, ..whole.clone() };
    assert_eq!([whole.length_ns(), in_range.length_ns()], [3000 * MS, 2999 * MS]);
}

#[test]
fn the_history_is_bounded_and_keeps_every_kind_and_the_longest() {
    let mut log = crate::findings::FindingLog::default();
    let [serial, hog] =
        [SERIAL, ASLEEP].map(|it| run(CLUSTER, &[(3000, it)]).findings(250).remove(0));
    log.follow(&[serial]);
    for from_ns in 0..1000 {
        let until_ns = from_ns + if from_ns == 7 { 99 } else { 1 };
        log.follow(&[Finding { from_ns, until_ns, until_unix_ms: None, ..hog.clone() }]);
    }
    assert_eq!(log.findings().len(), 200);
    assert!(
        kinds(log.findings()).contains("serial") && log.findings().iter().any(|it| it.from_ns == 7)
    );
    assert!(log.note().unwrap().contains("801"));
}
