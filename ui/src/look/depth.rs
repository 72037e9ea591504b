//! Colours for terminals that have fewer of them.

use ratatui::style::Color;

use super::palette::is_grey;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ColourDepth {
    None,
    Basic,
    Indexed,
    True,
}

impl ColourDepth {
    pub(super) fn of_terminal(term: Option<String>, colorterm: Option<String>) -> Self {
        let term = term.unwrap_or_default();
        if matches!(colorterm.as_deref(), Some("truecolor" | "24bit")) || term.ends_with("direct") {
            Self::True
        } else if ["256", "kitty", "alacritty", "foot"].iter().any(|name| term.contains(name)) {
            Self::Indexed
        } else if term.starts_with("vt") || term.ends_with("mono") {
            Self::None
        } else {
            Self::Basic
        }
    }

    pub(super) fn nearest(self, colour: Color) -> Color {
        let Color::Rgb(red, green, blue) = colour else { return colour };
        match self {
            Self::True => colour,
            Self::Indexed if is_grey(colour) => {
                Color::Indexed(232 + (green.saturating_sub(3) / 10).min(23))
            }
            Self::Indexed => {
                // The cube's levels are 0, 95, 135, 175, 215 and 255.
                let level = |value: u8| if value < 48 { 0 } else { (value.max(75) - 35) / 40 };
                Color::Indexed(16 + 36 * level(red) + 6 * level(green) + level(blue))
            }
            // Some schemes make their one grey the background, so greys are dimmed text instead.
            Self::Basic if is_grey(colour) => Color::Reset,
            Self::Basic => {
                let middle = red.min(green).min(blue).midpoint(red.max(green).max(blue));
                match [red, green, blue].map(|value| value > middle) {
                    [true, false, false] => Color::Red,
                    [true, true, _] => Color::Yellow,
                    [false, true, false] => Color::Green,
                    [false, true, true] => Color::Cyan,
                    [false, false, _] => Color::Blue,
                    [true, false, true] => Color::Magenta,
                }
            }
            Self::None => Color::Reset,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::palette::*;
    use super::*;

    #[test]
    fn colours_keep_their_hue_on_poorer_terminals() {
        let basic = [GREEN, AMBER, RED, TEAL, PINK, MUTED].map(|it| ColourDepth::Basic.nearest(it));
        let names =
            [Color::Green, Color::Yellow, Color::Red, Color::Cyan, Color::Magenta, Color::Reset];
        assert_eq!(basic, names);
        let exact = [Color::Rgb(255, 0, 95), Color::Rgb(135, 175, 0), Color::Rgb(128, 128, 128)];
        assert_eq!(
            exact.map(|it| ColourDepth::Indexed.nearest(it)),
            [197, 106, 244].map(Color::Indexed)
        );
    }
}
