//! A profile has room for a site's number, but not for its name.

use foldhash::HashMap;

/// Memory is bounded by these two.
const MOST_SITES: usize = 65_536;
const LONGEST_NAME: usize = 200;
/// So many are named in the notes.
const MOST_NAMED: usize = 40;

/// Numbered from 1, in the order of their first threads.
#[derive(Default)]
pub struct GrSites(HashMap<Box<[u8]>, u32>);

impl GrSites {
    /// 0 once there are too many.
    pub fn number(&mut self, name: &[u8]) -> u32 {
        let (name, count) = (&name[..name.len().min(LONGEST_NAME)], self.0.len());
        match self.0.get(name) {
            Some(&number) => number,
            None if count == MOST_SITES => 0,
            None => *self.0.entry(name.into()).or_insert(count as u32 + 1),
        }
    }

    pub fn legend(&self) -> Vec<String> {
        let mut sites = Vec::from_iter(self.0.iter().map(|(name, number)| (number, name)));
        sites.sort_unstable();
        let named = sites.iter().take(MOST_NAMED);
        let rest = (sites.len() > MOST_NAMED)
            .then(|| format!("the sites up to SN {} are not listed", sites.len()));
        named
            .map(|(number, name)| format!("SN {number} is {}", String::from_utf8_lossy(name)))
            .chain(rest)
            .collect()
    }
}
