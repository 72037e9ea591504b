//! A program's output as the pane shows it.

use sparktop_model::units::printable;

const MOST_LINES: usize = 1000;
const LONGEST_LINE: usize = 1000;

/// As plain text. Of a line that was written over, as by a progress bar, the last state is kept.
pub(super) fn last_lines(output: &[u8]) -> Vec<String> {
    let plain = |line: &[u8]| {
        let states = line.rsplit(|&byte| byte == b'\r').map(|state| {
            let text = String::from_utf8_lossy(&state[..state.len().min(LONGEST_LINE)]);
            printable(&anstream::adapter::strip_str(&text).to_string().replace('\t', "    "))
        });
        states.into_iter().find(|state| !state.is_empty()).unwrap_or_default()
    };
    if output.is_empty() {
        return Vec::new();
    }
    let lines = output.strip_suffix(b"\n").unwrap_or(output).rsplit(|&byte| byte == b'\n');
    let mut lines = Vec::from_iter(lines.take(MOST_LINES).map(plain));
    lines.reverse();
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pane_gets_plain_text() {
        let output = b"\x1b[1;32mok\x1b[0m\r\n\n10%\r20%\r\x1b[K\n\x1b]0;title\x07a\tb \xff";
        assert_eq!(last_lines(output), ["ok", "", "20%", "a    b \u{fffd}"]);
    }
}
