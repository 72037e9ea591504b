//! Every colour. They are mid-tones, and text and background stay the terminal's own, so that one
//! palette is readable on dark and on light.

use ratatui::style::Color;

use crate::cli::Theme;

pub const GREEN: Color = Color::Rgb(40, 167, 90);
pub const TEAL: Color = Color::Rgb(16, 160, 170);
pub const BLUE: Color = Color::Rgb(70, 135, 245);
pub const VIOLET: Color = Color::Rgb(155, 110, 240);
pub const PINK: Color = Color::Rgb(225, 85, 175);
pub const AMBER: Color = Color::Rgb(200, 135, 10);
pub const RED: Color = Color::Rgb(238, 72, 72);
/// Labels and units.
pub const MUTED: Color = Color::Rgb(124, 132, 148);
/// Borders, and the empty part of a meter.
pub const FAINT: Color = Color::Rgb(100, 108, 126);

pub const ACCENT: Color = BLUE;

/// Colours from low to high.
#[derive(Clone, Copy, Debug)]
pub struct Gradient(pub &'static [Color]);

pub const FLOW: Gradient = Gradient(&[TEAL, BLUE, VIOLET]);
/// Red is left out: a busy processor is no fault, and a held one must stand out.
pub const LOAD: Gradient = Gradient(&[TEAL, GREEN, Color::Rgb(125, 160, 20)]);
pub const DELAY: Gradient = Gradient(&[BLUE, VIOLET, PINK]);
pub const PRESSURE: Gradient = Gradient(&[GREEN, AMBER, Color::Rgb(230, 105, 40)]);

impl Gradient {
    /// The colour at `position`, from 0 to 1.
    pub fn at(self, position: f64) -> Color {
        let steps = self.0.len() - 1;
        let scaled = position.clamp(0.0, 1.0) * steps as f64;
        let index = (scaled as usize).min(steps);
        blend(self.0[index], self.0[(index + 1).min(steps)], scaled - index as f64)
    }
}

/// Gains contrast when the background is known.
pub(super) fn themed(colour: Color, theme: Theme) -> Color {
    let (black, white) = (Color::Rgb(0, 0, 0), Color::Rgb(255, 255, 255));
    match (theme, colour == FAINT) {
        (Theme::Auto, _) => colour,
        (Theme::Dark, true) => blend(colour, black, 0.25),
        (Theme::Dark, false) => blend(colour, white, 0.22),
        (Theme::Light, true) => blend(colour, white, 0.45),
        (Theme::Light, false) => blend(colour, black, 0.18),
    }
}

pub(super) fn is_grey(colour: Color) -> bool {
    matches!(colour, Color::Rgb(r, g, b) if r.max(g).max(b) - r.min(g).min(b) < 32)
}

fn blend(from: Color, to: Color, share: f64) -> Color {
    let (Color::Rgb(r0, g0, b0), Color::Rgb(r1, g1, b1)) = (from, to) else { return from };
    let mix =
        |from: u8, to: u8| (f64::from(from) * (1.0 - share) + f64::from(to) * share).round() as u8;
    Color::Rgb(mix(r0, r1), mix(g0, g1), mix(b0, b1))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The contrast ratio of the Web Content Accessibility Guidelines.
    fn contrast(one: Color, other: Color) -> f64 {
        let [one, other] = [one, other].map(|colour| {
            let Color::Rgb(red, green, blue) = colour else { panic!("{colour} is not RGB") };
            let linear = |value| ((f64::from(value) / 255.0 + 0.055) / 1.055).powf(2.4);
            0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue) + 0.05
        });
        one.max(other) / one.min(other)
    }

    #[test]
    fn every_colour_is_readable_on_dark_and_on_light() {
        let gradients = [FLOW, LOAD, DELAY, PRESSURE].into_iter().flat_map(|it| it.0);
        for &colour in gradients.chain(&[RED, MUTED, FAINT]) {
            for background in [Color::Rgb(24, 26, 32), Color::Rgb(255, 255, 255)] {
                assert!(contrast(colour, background) >= 3.0, "{colour} on {background}");
            }
        }
    }
}
