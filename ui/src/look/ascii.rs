//! An ASCII twin for every symbol that is drawn.

/// Foreign text that has no twin becomes `?`.
pub(super) fn twin(symbol: char) -> char {
    match symbol {
        _ if symbol.is_ascii() => symbol,
        '╭' | '╮' | '╰' | '╯' | '┬' | '├' | '┤' | '▒' | '◆' => '+',
        '─' | '–' | '▃' | '▄' => '-',
        '│' | '‖' => '|',
        '█' | '▇' | '■' | '┃' | '━' => '#',
        '▅' | '▆' | '╸' => '=',
        '▓' | '●' => '*',
        '═' => 'G',
        '▖' => 'g',
        '░' => ':',
        '·' => '.',
        '▁' | '▂' => '_',
        '…' | '╍' => '~',
        'µ' => 'u',
        '×' => 'x',
        '←' | '◀' => '<',
        '→' | '▶' | '▌' => '>',
        '↑' | '▲' => '^',
        '↓' | '▼' => 'v',
        '\u{2800}'..='\u{28ff}' => braille(symbol as u8),
        _ => '?',
    }
}

/// Keeps the height of the dots, and whether they are a filled area or a line.
fn braille(dots: u8) -> char {
    let rows = [0x09, 0x12, 0x24, 0xc0].map(|row| dots & row != 0);
    match rows {
        [false, false, false, false] => ' ',
        [true, true, true, true] => '#',
        [false, false, false, true] => '_',
        [false, false, true, _] => '.',
        [false, true, false, false] => '-',
        [true, _, false, false] => '\'',
        _ => ':',
    }
}
