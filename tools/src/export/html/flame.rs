//! The data of a flame graph, which `flame.js` draws.

use std::collections::{BinaryHeap, HashMap};

use maud::{Markup, PreEscaped, html};
use serde_json::json;
use sparktop_model::frame::FrameData;
use sparktop_model::stack::{CallTree, TimeKind};

use super::text;

/// Of JSON, on the whole page. The narrowest calls are left out.
const MOST_BYTES: usize = 300_000;
const BYTES_PER_CALL: usize = 40;

pub(super) fn section(frame: &FrameData, runs: usize) -> Markup {
    let Some(profile) = frame.profile.as_ref().filter(|it| !it.entries.is_empty()) else {
        return html! {};
    };
    // Within a script only `<` could end the text.
    let data = as_json(&CallTree::of(profile, TimeKind::Both, true), MOST_BYTES / runs)
        .replace('<', "\\u003c");
    html! {
        section.flame {
            h2 { "Where the time went" }
            div.controls {
                label { "Time " select { option value="cpu" { "on a CPU" } option value="wait" { "blocked" } option value="both" { "both" } } }
                label { "Search " input type="search"; }
                button type="button" { "Zoom out" }
            }
            div.calls role="group" aria-label="Flame graph. The arrow keys move, Enter zooms in and Escape out." {}
            p.detail aria-live="polite" {}
            p.muted.hint { "Callers are above. Click or press Enter to zoom in, and Escape to zoom out; the arrow keys move. The program's own code is orange." }
            noscript { p { "The flame graph needs JavaScript." } }
            script type="application/json" { (PreEscaped(data)) }
        }
    }
}

/// Each call comes after its caller, as `[caller, function, place, is own, µs on a CPU, µs blocked]`.
/// The function and the place are indexes into `texts`.
fn as_json(root: &CallTree, most_bytes: usize) -> String {
    // Idle threads have most of the time, and must not crowd out what runs.
    let weight = |it: &CallTree| {
        (it.cpu_ns as f64 / root.cpu_ns.max(1) as f64)
            .max(it.wait_ns as f64 / root.wait_ns.max(1) as f64)
            .to_bits()
    };
    let (mut calls, mut texts, mut numbers, mut bytes) =
        (Vec::new(), Vec::new(), HashMap::new(), 0);
    let (mut met, mut waiting) = (vec![(0, "all", root)], BinaryHeap::from([(0, 0)]));
    while let Some((_, next)) = waiting.pop().filter(|_| bytes < most_bytes) {
        let (caller, function, call) = met[next];
        let location = call.hottest.as_ref().map(|it| &it.0);
        let place =
            location.filter(|it| it.line.is_some()).map(|it| it.place()).unwrap_or_default();
        let [function, place] = [text(function), text(&place)].map(|text| {
            *numbers.entry(text.clone()).or_insert_with(|| {
                bytes += text.len() + 5 * text.matches(['<', '"', '\\']).count();
                texts.push(text);
                texts.len() - 1
            })
        });
        for (function, callee) in &call.callees {
            waiting.push((weight(callee), met.len()));
            met.push((calls.len(), function, callee));
        }
        calls.push(json!([
            caller,
            function,
            place,
            u8::from(location.is_some_and(|it| it.own)),
            call.cpu_ns / 1000,
            call.wait_ns / 1000
        ]));
        bytes += BYTES_PER_CALL;
    }
    json!({ "texts": texts, "calls": calls }).to_string()
}
