//! A long explanation is written once, as `Note "Title":`, and cited by its title elsewhere.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

fn text_under(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| text_under(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path).unwrap_or_default(),
    }
}

#[test]
fn every_cited_note_exists() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let text = ["src", "model", "inspect", "tools", "ui/src", "docs"]
        .map(|it| text_under(&root.join(it)))
        .concat();
    let titles = |lead: &str, end: &str| -> BTreeSet<&str> {
        let first_lines = text.split(lead).skip(1).filter_map(|rest| rest.lines().next());
        first_lines.filter_map(|line| Some(line.split_once(end)?.0)).collect()
    };
    let (written, cited) = (titles("//! Note \"", "\":"), titles("Note \"", "\""));
    assert!(written.contains("Sleep"));
    assert_eq!(cited, written);
}
