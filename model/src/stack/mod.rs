//! Places in a program's code, and what waits or runs there. `docs/frames.md` has their JSON.

mod group;
mod tree;
mod wait;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use self::group::{Coverage, Group, Profile, ProfileEntry, Role};
pub use self::tree::{CallTree, TimeKind};
pub use self::wait::{Primitive, WaitsOn};

/// A deeper stack loses its outer end.
pub const DEEPEST: usize = 512;

/// One call in a stack, or one await in a chain.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Location {
    /// Demangled. Without a symbol it is the file and an offset.
    pub function: Arc<str>,
    /// As the compiler was given it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<Arc<str>>,
    /// From 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// Whether it is the program's own code, and no library's.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub own: bool,
    /// Whether the compiler put it into its caller.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub inlined: bool,
}

impl Location {
    /// Whether Go's compiler made it, to pass the arguments of a `go` or `defer` statement.
    pub fn is_go_wrapper(&self) -> bool {
        self.function.contains(".gowrap") || self.function.contains("·dwrap·")
    }

    /// `file:line` where that is known, and else the function.
    pub fn place(&self) -> String {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => format!("{file}:{line}"),
            _ => self.function.to_string(),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.file.is_some() && self.line.is_some() {
            true => write!(f, "{} in {}", self.place(), self.function),
            false => f.write_str(&self.function),
        }
    }
}

/// Locations, innermost first. It is cheap to clone and to compare.
#[derive(Clone, Debug)]
pub struct Stack {
    pub(crate) id: u64,
    /// `None` while it only refers to one that a `StackTable` has.
    pub(crate) locations: Option<Arc<[Location]>>,
}

impl Stack {
    /// Its id follows from its content, as `docs/frames.md` says.
    pub fn new(locations: impl IntoIterator<Item = Location>) -> Self {
        const FNV_OFFSET: u64 = 0xcbf2_9ce4_8422_2325;
        const FNV_PRIME: u64 = 0x100_0000_01b3;
        /// A number in JSON is exact up to here.
        const EXACT: u64 = (1 << 53) - 1;

        let locations = Arc::<[Location]>::from_iter(locations.into_iter().take(DEEPEST));
        let add = |hash: u64, text: &str| {
            let bytes = text.bytes().chain([0]);
            bytes.fold(hash, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(FNV_PRIME))
        };
        let id = locations.iter().fold(FNV_OFFSET, |hash, it| {
            let line = it.line.map(|line| line.to_string()).unwrap_or_default();
            [&it.function, it.file.as_deref().unwrap_or(""), &line].into_iter().fold(hash, add)
        });
        Self { id: id & EXACT, locations: Some(locations) }
    }

    /// Stands in a profile for all that have no entry of their own.
    pub(crate) fn of_the_rest() -> Self {
        Self::new([Location { function: "(other stacks)".into(), ..Location::default() }])
    }

    /// The same for equal stacks, in any process.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Innermost first. There are none if it could not be read.
    pub fn locations(&self) -> &[Location] {
        self.locations.as_deref().unwrap_or_default()
    }

    /// Whether nothing of it is known.
    pub fn is_empty(&self) -> bool {
        self.locations().is_empty()
    }

    /// The innermost place in the program's own code.
    pub fn own(&self) -> Option<&Location> {
        self.locations().iter().find(|it| it.own)
    }
}

impl Default for Stack {
    fn default() -> Self {
        Self::new([])
    }
}

impl PartialEq for Stack {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Stack {}

impl Hash for Stack {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl Serialize for Stack {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match &self.locations {
            Some(locations) => locations.serialize(to),
            None => to.serialize_u64(self.id),
        }
    }
}

impl<'de> Deserialize<'de> for Stack {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct WholeOrId;

        impl<'de> Visitor<'de> for WholeOrId {
            type Value = Stack;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list of locations, or the id of one")
            }

            fn visit_u64<E>(self, id: u64) -> Result<Stack, E> {
                Ok(Stack { id, locations: None })
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<Stack, A::Error> {
                let mut locations = Vec::new();
                while let Some(location) = entries.next_element::<Location>()? {
                    if locations.len() < DEEPEST && !location.function.is_empty() {
                        locations.push(location);
                    }
                }
                Ok(Stack::new(locations))
            }
        }

        from.deserialize_any(WholeOrId)
    }
}
