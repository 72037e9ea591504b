//! The dashboard on made-up frames, whose elapsed times are its only clock.

mod findings;
mod frames;
mod interaction;
mod screens;
mod shapes;
mod sparks;
mod stacks;
mod timeline;
mod top;

use crossterm::event::{Event, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::Dashboard;
use super::tab::Tab;
use crate::control::Request;
use crate::source::Update;

/// A dashboard on a screen, which is redrawn after every input as the real one is.
struct Viewer {
    dashboard: Dashboard,
    buffer: Buffer,
}

impl Viewer {
    fn new((width, height): (u16, u16), updates: impl IntoIterator<Item = Update>) -> Self {
        let mut viewer = Self { dashboard: Dashboard::default(), buffer: Buffer::default() };
        updates.into_iter().for_each(|update| viewer.dashboard.push(update));
        viewer.resize(width, height);
        viewer
    }

    fn resize(&mut self, width: u16, height: u16) {
        self.buffer = Buffer::empty(Rect::new(0, 0, width, height));
        self.dashboard.draw(&mut self.buffer);
    }

    fn redraw(&mut self) {
        self.resize(self.buffer.area.width, self.buffer.area.height);
    }

    fn push(&mut self, update: Update) {
        self.dashboard.push(update);
        self.redraw();
    }

    fn send(&mut self, event: Event) -> Option<Request> {
        let request = self.dashboard.input(&event);
        self.redraw();
        request
    }

    fn press(&mut self, key: KeyCode) -> Option<Request> {
        self.send(Event::Key(key.into()))
    }

    /// Gives the last request that the letters made.
    fn keys(&mut self, letters: &str) -> Option<Request> {
        letters.chars().filter_map(|letter| self.press(KeyCode::Char(letter))).last()
    }

    fn open(&mut self, title: &str) -> &mut Self {
        let tab = Tab::ALL.iter().find(|tab| tab.title() == title).unwrap();
        self.keys(&tab.key().to_string());
        self
    }

    /// Uses the mouse on the first place where `text` is.
    fn mouse(&mut self, kind: MouseEventKind, text: &str) -> Option<Request> {
        let screen = self.text();
        let place = |(row, line): (u16, &str)| Some((row, line[..line.find(text)?].width() as u16));
        let (row, column) = (0..).zip(screen.lines()).find_map(place).expect(&screen);
        self.send(Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }))
    }

    fn click(&mut self, text: &str) -> Option<Request> {
        self.mouse(MouseEventKind::Down(MouseButton::Left), text)
    }

    fn text(&self) -> String {
        text_of(&self.buffer)
    }

    #[track_caller]
    fn shows(&self, text: &str) {
        assert!(self.text().contains(text), "no `{text}` in\n{}", self.text());
    }

    #[track_caller]
    fn hides(&self, text: &str) {
        assert!(!self.text().contains(text), "`{text}` in\n{}", self.text());
    }
}

fn text_of(buffer: &Buffer) -> String {
    let line = |row: Rect| {
        let mut line = String::new();
        for place in row.positions() {
            // The cell after a wide character is hidden by it.
            if line.width() <= place.x.into() {
                line += buffer[place].symbol();
            }
        }
        line.trim_end().to_owned()
    };
    buffer.area.rows().map(line).collect::<Vec<_>>().join("\n")
}
