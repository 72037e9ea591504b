//! Go's table of functions, `pclntab`. The runtime needs it for its own tracebacks, so stripping leaves it.

use gimli::Reader;
use sparktop_model::stack::Location;

use super::cfi::FrameRule;
use crate::elf::{Elf, Section};

/// The offsets of a function's record.
const NAME: u64 = 4;
const SP_TABLE: u64 = 16;
const FILE_TABLE: u64 = 20;
const LINE_TABLE: u64 = 24;
const TABLE_COUNT: u64 = 28;
const UNIT: u64 = 32;
/// Among the tables and the data that follow it.
const INLINE_INDEX: u64 = 2;
const INLINE_TREE: u64 = 3;
/// The flags of a function that nothing has called, and of one that switches stacks.
const ENDS_STACK: u32 = 0b11;
const MOST_STEPS: usize = 1 << 16;
const MOST_INLINED: usize = 64;
const MOST_SEARCHED: u64 = 1 << 20;

/// Where the module record says that its parts are, as they were linked.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GoTableParts {
    /// Those of names, units, files, tables by address, and records.
    pub(crate) tables: [u64; 5],
    pub(crate) count: u64,
    pub(crate) text: u64,
    pub(crate) function_data: u64,
    pub(crate) is_before_1_20: bool,
}

pub(crate) struct GoTable {
    parts: GoTableParts,
    names: Section,
    units: Section,
    files: Section,
    by_address: Section,
    /// It opens with the index: the start and the record of each function.
    records: Section,
    function_data: Section,
    /// What the standard library's paths begin with. It is empty with `-trimpath`.
    standard_root: String,
    /// That of `main.main`.
    main_file: String,
}

#[derive(Clone, Copy)]
struct Function {
    start: u64,
    record: u64,
}

fn number(section: &Section, offset: u64) -> Option<u32> {
    section.tail(offset)?.read_u32().ok()
}

impl GoTable {
    pub(crate) fn read(file: &Elf, parts: GoTableParts) -> Option<Self> {
        let [names, units, files, by_address, records] = parts.tables.map(|it| file.at(it));
        let mut table = Self {
            parts,
            names: names?,
            units: units?,
            files: files?,
            by_address: by_address?,
            records: records?,
            function_data: file.at(parts.function_data)?,
            standard_root: String::new(),
            main_file: String::new(),
        };
        let all = || (0..parts.count.min(MOST_SEARCHED)).filter_map(|index| table.function(index));
        let file_of = |function: Function, name: &str| {
            (table.name(table.field(function, NAME)?)? == name)
                .then(|| table.file(function, function.start))?
        };
        let runtime = all().find_map(|it| file_of(it, "runtime.main"))?;
        let main_file = all().rev().find_map(|it| file_of(it, "main.main")).unwrap_or_default();
        (table.standard_root, table.main_file) =
            (runtime.rsplit_once("runtime/")?.0.to_owned(), main_file);
        Some(table)
    }

    fn function(&self, index: u64) -> Option<Function> {
        let start = self.parts.text.checked_add(number(&self.records, 8 * index)?.into())?;
        Some(Function { start, record: number(&self.records, 8 * index + 4)?.into() })
    }

    /// The index has one more entry, for the end of the last.
    fn function_at(&self, address: u64) -> Option<Function> {
        let (mut low, mut high) = (0, self.parts.count.min(u32::MAX.into()));
        (self.function(low)?.start..self.function(high)?.start).contains(&address).then_some(())?;
        while high - low > 1 {
            let middle = low.midpoint(high);
            *(if self.function(middle)?.start <= address { &mut low } else { &mut high }) = middle;
        }
        self.function(low)
    }

    fn field(&self, function: Function, offset: u64) -> Option<u32> {
        number(&self.records, function.record + offset)
    }

    /// The offset of its last word, which has its kind, its flags, and the number of its data.
    fn last_word(&self) -> u64 {
        if self.parts.is_before_1_20 { 36 } else { 40 }
    }

    /// A table has pairs of a change of value and the length of code that the new value holds for.
    fn value(&self, function: Function, table: u64, address: u64) -> Option<i64> {
        let mut pairs =
            self.by_address.tail(self.field(function, table).filter(|&it| it != 0)?.into())?;
        let (mut value, mut end) = (-1_i64, function.start);
        for step in 0..MOST_STEPS {
            let change = pairs.read_uleb128_u32().ok().filter(|&it| it != 0 || step == 0)?;
            value += i64::from(change >> 1) ^ -i64::from(change & 1);
            end = end.checked_add(pairs.read_uleb128_u32().ok()?.into())?;
            if address < end {
                return Some(value);
            }
        }
        None
    }

    fn name(&self, offset: u32) -> Option<String> {
        self.names.text_at(offset.into())
    }

    fn file(&self, function: Function, address: u64) -> Option<String> {
        let index = u64::from(self.field(function, UNIT)?)
            + u64::try_from(self.value(function, FILE_TABLE, address)?).ok()?;
        self.files.text_at(number(&self.units, 4 * index)?.into())
    }

    pub(super) fn rule(&self, address: u64) -> Option<FrameRule> {
        let function = self.function_at(address)?;
        let is_root = self.field(function, self.last_word())? >> 8 & ENDS_STACK != 0;
        Some(FrameRule::of_size(function.start, self.value(function, SP_TABLE, address)?, is_root))
    }

    /// The name of the call that was inlined at this address, and an address of its call site.
    fn inlined(&self, function: Function, address: u64) -> Option<(u32, u64)> {
        let (tables, data) = (
            u64::from(self.field(function, TABLE_COUNT)?),
            self.field(function, self.last_word())? >> 24,
        );
        (tables > INLINE_INDEX && u64::from(data) > INLINE_TREE).then_some(())?;
        let after = self.last_word() + 4;
        let index = u64::try_from(self.value(function, after + 4 * INLINE_INDEX, address)?).ok()?;
        let (size, name) = if self.parts.is_before_1_20 { (20, 12) } else { (16, 4) };
        let at = u64::from(self.field(function, after + 4 * (tables + INLINE_TREE))?)
            + size * index
            + name;
        Some((
            number(&self.function_data, at)?,
            function.start.checked_add(number(&self.function_data, at + 4)?.into())?,
        ))
    }

    /// Innermost first.
    pub(super) fn locations(&self, mut address: u64) -> Option<Vec<Location>> {
        let (function, mut locations) = (self.function_at(address)?, Vec::new());
        // C's functions are listed too, without lines.
        self.field(function, LINE_TABLE).filter(|&it| it != 0)?;
        loop {
            let inlined =
                self.inlined(function, address).filter(|_| locations.len() < MOST_INLINED);
            let short = |text: String| text[..text.floor_char_boundary(400)].into();
            let file = self.file(function, address);
            locations.push(Location {
                function: short(self.name(inlined.map(|it| it.0).or(self.field(function, NAME))?)?),
                own: file
                    .as_deref()
                    .is_some_and(|it| is_own(it, &self.standard_root, &self.main_file)),
                file: file.map(short),
                line: self.value(function, LINE_TABLE, address).and_then(|it| it.try_into().ok()),
                inlined: inlined.is_some(),
            });
            match inlined {
                Some((_, call_site)) => address = call_site,
                None => return Some(locations),
            }
        }
    }
}

fn is_own(file: &str, standard_root: &str, main_file: &str) -> bool {
    let same_start = |parts| file.split('/').take(parts).eq(main_file.split('/').take(parts));
    match file.split_once("@v") {
        _ if file.starts_with('<') || file.starts_with("_cgo") || file.contains("/vendor/") => {
            false
        }
        _ if !standard_root.is_empty() && file.starts_with(standard_root) => false,
        Some((module, _)) => main_file.split_once("@v").is_some_and(|it| it.0 == module),
        None if file.starts_with(['/', '.']) => true,
        // With `-trimpath` it begins with its package's path, and one from a host has an owner and a name.
        None => same_start(if file.split('/').next().is_some_and(|it| it.contains('.')) {
            3.min(main_file.matches('/').count())
        } else {
            1
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn own_code_is_that_of_the_main_module() {
        for (file, standard_root, main_file, expected) in [
            ("/srv/shop/cart/cart.go", "/usr/lib/go/src/", "/srv/shop/main.go", true),
            ("/usr/lib/go/src/net/http/server.go", "/usr/lib/go/src/", "/srv/shop/main.go", false),
            ("/h/go/pkg/mod/a.org/b@v1.2.0/b.go", "/usr/lib/go/src/", "/srv/shop/main.go", false),
            ("a.org/b@v1.2.0/x/x.go", "", "a.org/b@v1.2.0/cmd/main.go", true),
            ("shop/cart/cart.go", "", "shop/main.go", true),
            ("net/http/server.go", "", "shop/main.go", false),
            ("a.org/we/shop/cart/cart.go", "", "a.org/we/shop/cmd/main.go", true),
            ("a.org/we/common/log.go", "", "a.org/we/shop/cmd/main.go", false),
            ("<autogenerated>", "", "shop/main.go", false),
        ] {
            assert_eq!(is_own(file, standard_root, main_file), expected, "{file}");
        }
    }
}
