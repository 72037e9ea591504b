//! Fitting text by its width on screen, which is not its length.

use ratatui::layout::Rect;
use ratatui::text::Line;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub fn width(line: &Line) -> u16 {
    u16::try_from(line.width()).unwrap_or(u16::MAX)
}

/// Breaks at spaces, and within a word only if it must. Runs of spaces within a line are kept.
pub fn wrap(mut text: &str, width: u16) -> Vec<String> {
    let mut lines = Vec::new();
    while let Some(overflow) = first_beyond(text.char_indices(), width.into()) {
        let space = text[..text.ceil_char_boundary(overflow + 1)].rfind(' ').filter(|&at| at > 0);
        let (line, rest) = text.split_at(space.unwrap_or(overflow.max(text.ceil_char_boundary(1))));
        lines.push(line.trim_end().to_owned());
        text = rest.trim_start();
    }
    if !text.is_empty() || lines.is_empty() {
        lines.push(text.to_owned());
    }
    lines
}

/// The last row gets all the rest, so that it is drawn with an ellipsis.
pub fn wrap_within(text: &str, area: Rect) -> Vec<String> {
    let mut lines = wrap(text, area.width);
    let rest = lines.split_off(lines.len().min(usize::from(area.height).saturating_sub(1)));
    lines.push(rest.join(" "));
    lines
}

/// Cuts from the left, because the end of a path says the most.
pub fn tail(text: &str, width: u16) -> String {
    if text.width() <= width.into() {
        return text.to_owned();
    }
    let cut = first_beyond(text.char_indices().rev(), usize::from(width).saturating_sub(1));
    format!("…{}", &text[cut.map_or(0, |cut| text.ceil_char_boundary(cut + 1))..])
}

/// Where the first character is that does not fit.
fn first_beyond(mut characters: impl Iterator<Item = (usize, char)>, room: usize) -> Option<usize> {
    let mut used = 0;
    let beyond = characters.find(|(_, character)| {
        used += character.width().unwrap_or(0);
        used > room
    });
    beyond.map(|(index, _)| index)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_prefers_spaces_and_always_ends() {
        assert_eq!(wrap("a  b c defgh", 4), ["a  b", "c", "defg", "h"]);
        assert_eq!(wrap("日本語", 5), ["日本", "語"]);
        assert_eq!(wrap("日本", 0), ["日", "本"]);
        assert_eq!(wrap("", 4), [""]);
    }

    #[test]
    fn a_tail_never_exceeds_its_width() {
        assert_eq!(
            [tail("src/a.rs:1", 7), tail("日本語", 4), tail("abc", 3)],
            ["…a.rs:1", "…語", "abc"]
        );
    }
}
