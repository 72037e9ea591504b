//! Telling the program's own code from that of its libraries, and naming both readably.

use std::collections::HashSet;
use std::path::Path;

use memchr::memmem;

use super::symbols::Symbols;
use crate::elf::Elf;

/// In the path of a library's source. What follows the next so many slashes names it well enough.
const LIBRARY_PATHS: [(&str, usize); 8] = [
    ("/rustc/", 2),
    ("/rustlib/src/rust/library/", 0),
    ("/registry/src/", 1),
    ("/cargo/registry/", 0),
    ("/git/checkouts/", 0),
    ("/rust/deps/", 0),
    ("/vendor/", 0),
    ("/usr/include/", 0),
];
/// These are libraries wherever their source is, as are those that begin with one of them and `_`.
const LIBRARY_CRATES: [&str; 17] = [
    "std",
    "core",
    "alloc",
    "hashbrown",
    "tokio",
    "rayon",
    "async_task",
    "crossbeam",
    "parking_lot",
    "lock_api",
    "futures",
    "mio",
    "hyper",
    "axum",
    "tower",
    "tracing",
    "__rustc",
];
/// The beginnings of the mangled names of C's and C++'s own functions, and of GHC's runtime.
const LIBRARY_SYMBOLS: [&str; 12] = [
    "_ZNSt",
    "_ZSt",
    "_ZNKSt",
    "_ZZNSt",
    "_ZN9__gnu_cxx",
    "__",
    "_start",
    "pthread_",
    "start_thread",
    "clone",
    "stg_",
    "Stg",
];
const SYSTEM_FOLDERS: [&str; 5] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib"];
const SYSTEM_LIBRARIES: [&str; 9] =
    ["libc.", "libc-", "ld-", "libstdc++", "libgcc", "libm.", "libpthread", "libpython", "libHS"];

/// What is known of a Rust program's crates.
#[derive(Default)]
pub(super) struct Crates {
    /// The one with `main`.
    main: Option<String>,
    main_symbol: Option<String>,
    /// Those that the messages of panics show to be from a registry.
    dependencies: HashSet<String>,
    is_haskell: bool,
}

impl Crates {
    pub(super) fn of(file: &Elf, symbols: Option<&Symbols>) -> Self {
        const FOLDER: &str = "/registry/src/";

        let mains = symbols.map(|it| it.names_with("4main")).unwrap_or_default().into_iter();
        let (main, main_symbol) = mains
            .filter_map(|it| Some((demangled(&it).strip_suffix("::main")?.to_owned(), it)))
            .find(|it| !it.0.contains(':'))
            .unzip();
        let mut dependencies = HashSet::new();
        if let Some(texts) = file.section(".rodata").filter(|_| main.is_some()) {
            texts.each_piece(128, |_, bytes| {
                let name = |at: usize| {
                    let folder =
                        bytes.get(at + FOLDER.len()..)?.splitn(3, |&it| it == b'/').nth(1)?;
                    Some(crate_of_folder(str::from_utf8(folder).ok().filter(|it| it.len() < 100)?))
                };
                dependencies.extend(memmem::find_iter(bytes, FOLDER).filter_map(name));
            });
        }
        Self {
            main,
            main_symbol,
            dependencies,
            is_haskell: symbols.is_some_and(|it| it.mention("stg_returnToStackTop")),
        }
    }

    pub(super) fn main_symbol(&self) -> &str {
        self.main_symbol.as_deref().unwrap_or("main")
    }

    pub(super) fn is_rust(&self) -> bool {
        self.main.is_some()
    }

    /// For a function of a binary that is no system library.
    pub(super) fn is_own(&self, mangled: &str, function: &str, file: Option<&str>) -> bool {
        let name = crate_of_function(function);
        let is_main = name.is_some() && name == self.main.as_deref();
        let is_ours = |name: &str| ["sparktop", "sparktop_model"].contains(&name);
        let is_known = |name: &str| {
            LIBRARY_CRATES.iter().any(|it| {
                name.strip_prefix(it).is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
            })
        };
        match (file, name) {
            (_, Some(name)) if is_ours(name) && !is_main => false,
            // A program that Cargo has installed has its own source in the registry.
            (Some(file), _) if let Some(rest) = in_library(file) => {
                self.main.as_ref().is_some_and(|main| {
                    rest.split('/').next().is_some_and(|it| crate_of_folder(it) == *main)
                })
            }
            (Some(file), _) => {
                !(file.starts_with("/usr/lib/") || self.is_rust() && function == "main")
            }
            (None, Some(name)) if self.is_rust() => {
                is_main || !(is_known(name) || self.dependencies.contains(name))
            }
            // A package's name comes before its modules, and GHC's runtime is in C.
            (None, _) if self.is_haskell => {
                function != mangled
                    && function.starts_with(|it: char| it.is_uppercase() || it == '$')
            }
            (None, _) => {
                !self.is_rust() && !LIBRARY_SYMBOLS.iter().any(|it| mangled.starts_with(it))
            }
        }
    }
}

pub(super) fn is_system_library(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    !path.is_absolute()
        || SYSTEM_FOLDERS.iter().any(|it| path.starts_with(it))
        || SYSTEM_LIBRARIES.iter().any(|it| name.starts_with(it))
        || path.iter().any(|it| it == "site-packages" || it == "lib-dynload")
}

/// The part of a library's path that names it, such as `tokio-1.55.0/src/lib.rs`.
pub(super) fn in_library(file: &str) -> Option<&str> {
    LIBRARY_PATHS
        .iter()
        .find_map(|&(mark, slashes)| file.split_once(mark)?.1.splitn(slashes + 1, '/').nth(slashes))
}

/// With line tables only, an inlined function has no path. That of its file comes close.
pub(super) fn with_module(function: &str, library_file: &str) -> Option<String> {
    let (folder, module) = library_file.strip_suffix(".rs")?.split_once("/src/")?;
    let module = module.trim_end_matches("/mod").replace('/', "::");
    Some(format!("{}::{module}::{}", crate_of_folder(folder), function.split('<').next()?))
}

fn crate_of_folder(folder: &str) -> String {
    let version = folder.match_indices('-').find(|(at, _)| {
        folder[at + 1..].split_once('.').is_some_and(|(major, _)| major.parse::<u32>().is_ok())
    });
    folder[..version.map_or(folder.len(), |it| it.0)].replace('-', "_")
}

/// That of the type in `<Type as Trait>::method`, or if it has none of the trait.
fn crate_of_function(function: &str) -> Option<&str> {
    let (before, _) = function.split_once("::")?;
    before.rsplit(|it: char| !it.is_alphanumeric() && it != '_').next().filter(|it| !it.is_empty())
}

/// Of Rust, C++ or GHC.
pub(super) fn demangled(name: &str) -> String {
    const LONGEST: usize = 400;
    /// The demangler of C++ can take very long on a long name.
    const LONGEST_MANGLED: usize = 4096;

    let name = name.split('@').next().unwrap_or(name);
    let mut name = match name
        .strip_suffix("_info")
        .filter(|it| it.starts_with(char::is_uppercase) || it.contains("zi"))
    {
        Some(encoded) if !name.starts_with('_') && !name.contains("::") => z_decoded(encoded),
        _ if name.len() > LONGEST_MANGLED => name.to_owned(),
        _ => addr2line::demangle_auto(name.into(), None).into_owned(),
    };
    name = without_type_arguments(&name);
    // The newer of Rust's manglings has brackets around the type of an inherent method.
    if let Some((of_type, method)) =
        name.strip_prefix('<').and_then(|it| it.split_once(">::")).filter(|it| {
            !it.0.contains(" as ") && it.0.matches('<').count() == it.0.matches('>').count()
        })
    {
        name = format!("{of_type}::{method}");
    }
    name.truncate(name.floor_char_boundary(LONGEST));
    name
}

/// Leaves out each `::<…>` at the end of a function's name or of its parent's.
fn without_type_arguments(name: &str) -> String {
    let (mut kept, mut rest) = (String::new(), name);
    while let Some((before, after)) = rest.split_once("::<") {
        let (mut depth, mut previous) = (1, ' ');
        let end = after.find(|it| {
            depth += i32::from(it == '<') - i32::from(it == '>' && previous != '-');
            previous = it;
            depth == 0
        });
        kept += before;
        rest = match end {
            Some(end) if !after.starts_with("impl ") => &after[end + 1..],
            _ => {
                kept += "::<";
                after
            }
        };
    }
    kept + rest
}

fn z_decoded(encoded: &str) -> String {
    let (mut name, mut letters) = (String::new(), encoded.chars());
    while let Some(letter) = letters.next() {
        match (letter, letters.clone().next()) {
            ('z', Some(code)) if let Some(at) = "idmuqz".find(code) => {
                name.push(char::from(b".$-_'z"[at]));
                letters.next();
            }
            ('_', _) => name.push('.'),
            _ => name.push(letter),
        }
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn own_code_is_told_by_its_file_or_else_its_crate() {
        let crates = Crates {
            main: Some("shop".into()),
            main_symbol: None,
            dependencies: ["argon2".into()].into(),
            is_haskell: false,
        };
        for (function, file, is_own) in [
            ("ledger::transfer", None, true),
            ("<shop::Cart as core::future::Future>::poll", None, true),
            ("<&T as core::fmt::Debug>::fmt", None, false),
            ("argon2::fill", None, false),
            ("rayon_core::join", None, false),
            ("main", None, false),
            ("transfer", Some("/srv/ledger/src/lib.rs"), true),
            (
                "shop::run::{{closure}}",
                Some("/h/.cargo/registry/src/x/tokio-1.55.0/src/macros/select.rs"),
                false,
            ),
            ("shop::run", Some("/h/.cargo/registry/src/x/shop-1.0.0-rc.1/src/main.rs"), true),
            ("sparktop::join", Some("/srv/sparktop/src/lib.rs"), false),
        ] {
            assert_eq!(crates.is_own("", function, file), is_own, "{function}");
        }
    }

    #[test]
    fn names_are_demangled() {
        let names = [
            "_ZN4shop4main17h0123456789abcdefE",
            "_ZN4Bank8transferEi",
            "Main_zdwgo_info",
            "get_info",
            "_RNvMNtCs1234_3std4syncNtB2_5Mutex4lock",
            "write@GLIBC_2.2.5",
        ];
        assert_eq!(
            names.map(demangled),
            [
                "shop::main",
                "Bank::transfer(int)",
                "Main.$wgo",
                "get_info",
                "std::sync::Mutex::lock",
                "write"
            ]
        );
        assert_eq!(
            without_type_arguments("a::f::<fn() -> B<C>>::{closure#0}"),
            "a::f::{closure#0}"
        );
        let file = in_library("/rustc/abc/library/std/src/sync/mpsc/mod.rs").unwrap();
        assert_eq!(with_module("recv<u8>", file).unwrap(), "std::sync::mpsc::recv");
    }
}
