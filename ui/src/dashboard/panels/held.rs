//! Making processors that tasks hold stand out, however many processors there are.

use ratatui::layout::Rect;
use ratatui::style::Style;
use sparktop_model::frame::{Doing, ProcessorData};
use sparktop_model::units;
use sparktop_model::units::printable;

use crate::dashboard::scene::Scene;
use crate::dashboard::widgets::{Canvas, text};
use crate::look::palette::RED;

pub const BADGE: Style = Style::new().fg(RED).reversed().bold();

/// Draws a panel. If any processor is held, its border is red and names the one held longest.
pub fn framed<T>(
    canvas: &mut Canvas,
    panel: Rect,
    scene: &Scene,
    draw: impl FnOnce(&mut Canvas) -> T,
) -> T {
    let held =
        scene.frame.processors.iter().filter(|processor| processor.held_by_task_ns().is_some());
    let Some(longest) = held.clone().rev().max_by_key(|processor| processor.held_by_task_ns())
    else {
        return draw(canvas);
    };
    let usual = std::mem::replace(&mut canvas.border, RED);
    let drawn = draw(canvas);
    canvas.border = usual;

    let others = match held.count() - 1 {
        0 => String::new(),
        others => format!(" (+{others} more)"),
    };
    let lead = format!("! #{} ", longest.id);
    let room = panel.width.saturating_sub((lead.len() + others.len() + 6) as u16);
    canvas.alert(panel, RED, &format!("{lead}{}{others}", describe(longest, room)));
    drawn
}

/// What a processor that no task holds is doing, such as `halted` or `spark 1.20s`.
pub fn occupation(processor: &ProcessorData) -> String {
    let Some(doing @ (Doing::Spark | Doing::Install | Doing::Wait)) = processor.doing else {
        return processor.state.word().to_owned();
    };
    let length = processor.held_ns.map(|ns| format!(" {}", units::time(ns)));
    format!("{}{}", doing.word(), length.unwrap_or_default())
}

/// `held 1.20s`, or `no progress for 1.20s` where that is all that is known.
pub fn length(processor: &ProcessorData) -> String {
    let (lead, _) = processor.hold_words();
    format!("{lead} {}", units::or_absent(processor.held_by_task_ns(), units::time))
}

/// Such as `held 1.20s, sleeping, by src/main.rs:41`. The site gives way to fit in `width`.
pub fn describe(processor: &ProcessorData, width: u16) -> String {
    let mut words = length(processor);
    if let Some(state) = processor.os_state {
        words += &format!(", {}", state.word());
    }
    if let Some(site) = &processor.site {
        words += &format!(", {} ", processor.hold_words().1);
        words += &text::tail(&printable(site), width.saturating_sub(words.len() as u16));
    }
    words
}
