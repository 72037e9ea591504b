//! What the terminal can show. Everything is drawn once, in Unicode and true colour, and then
//! adapted here, so no panel can forget a fallback.

mod ascii;
mod depth;
pub mod palette;

use depth::ColourDepth;
use ratatui::buffer::Buffer;
use ratatui::style::{Color, Modifier};

use crate::cli::{ColorChoice, LookOptions, Theme};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Look {
    depth: ColourDepth,
    theme: Theme,
    ascii: bool,
}

impl Look {
    /// The options beat the environment, which `variable` reads.
    pub fn choose(options: &LookOptions, variable: impl Fn(&str) -> Option<String>) -> Self {
        let variable = |name| variable(name).filter(|value| !value.is_empty());
        let detected = ColourDepth::of_terminal(variable("TERM"), variable("COLORTERM"));
        let depth = match options.color {
            ColorChoice::Auto if variable("NO_COLOR").is_some() => ColourDepth::None,
            ColorChoice::Auto => detected,
            ColorChoice::Always => detected.max(ColourDepth::Basic),
            ColorChoice::Never => ColourDepth::None,
            ColorChoice::Basic => ColourDepth::Basic,
            ColorChoice::Indexed => ColourDepth::Indexed,
            ColorChoice::Truecolor => ColourDepth::True,
        };
        // Containers often set no locale at all, though their terminals show Unicode.
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable);
        let unicode = locale.is_none_or(|it| it.to_lowercase().replace('-', "").contains("utf8"));
        Self { depth, theme: options.theme, ascii: options.ascii || !unicode }
    }

    pub fn has_colour(&self) -> bool {
        self.depth != ColourDepth::None
    }

    /// Plain text as it should be printed.
    pub fn text(&self, text: String) -> String {
        if self.ascii { text.chars().map(ascii::twin).collect() } else { text }
    }

    /// Makes a drawing fit the terminal.
    pub fn adapt(&self, buffer: &mut Buffer) {
        // Neighbouring cells mostly share a colour.
        let mut latest = (Color::Reset, Color::Reset);
        for cell in &mut buffer.content {
            if self.ascii && !cell.symbol().is_ascii() {
                cell.set_char(cell.symbol().chars().next().map_or(' ', ascii::twin));
            }
            if cell.fg == Color::Reset {
                continue;
            }
            if cell.fg != latest.0 {
                latest = (cell.fg, self.depth.nearest(palette::themed(cell.fg, self.theme)));
            }
            if latest.1 == Color::Reset && palette::is_grey(cell.fg) {
                cell.modifier |= Modifier::DIM;
            }
            cell.fg = latest.1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn look(color: ColorChoice, environment: &str) -> Look {
        Look::choose(&LookOptions { color, ..LookOptions::default() }, |name| {
            let mut variables = environment.split(' ').filter_map(|pair| pair.split_once('='));
            variables.find(|(key, _)| *key == name).map(|(_, value)| value.to_owned())
        })
    }

    #[test]
    fn the_colour_depth_follows_the_environment_unless_it_is_given() {
        for (choice, environment, depth) in [
            (ColorChoice::Auto, "TERM=xterm COLORTERM=truecolor", ColourDepth::True),
            (ColorChoice::Auto, "TERM=tmux-256color NO_COLOR=", ColourDepth::Indexed),
            (ColorChoice::Auto, "TERM=linux", ColourDepth::Basic),
            (ColorChoice::Auto, "TERM=vt100", ColourDepth::None),
            (ColorChoice::Auto, "COLORTERM=truecolor NO_COLOR=0", ColourDepth::None),
            (ColorChoice::Always, "TERM=xterm-256color NO_COLOR=1", ColourDepth::Indexed),
            (ColorChoice::Never, "COLORTERM=truecolor", ColourDepth::None),
        ] {
            assert_eq!(look(choice, environment).depth, depth, "{environment}");
        }
    }

    #[test]
    fn only_a_locale_that_says_so_turns_unicode_off() {
        for (environment, ascii) in [
            ("", false),
            ("LC_ALL= LANG=en_GB.utf8", false),
            ("LC_CTYPE=UTF-8 LANG=C", false),
            ("LC_ALL=C LANG=en_US.UTF-8", true),
            ("LANG=de_DE.ISO-8859-1", true),
        ] {
            assert_eq!(look(ColorChoice::Auto, environment).ascii, ascii, "{environment}");
        }
    }
}
