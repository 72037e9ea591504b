//! Which tabs there are, in their order on the screen.

macro_rules! tabs {
    ($($tab:ident $key:literal $title:literal,)*) => {
        /// A tab.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Tab {
            $($tab,)*
        }

        impl Tab {
            pub const ALL: &[Self] = &[$(Self::$tab),*];

            pub fn title(self) -> &'static str {
                match self { $(Self::$tab => $title,)* }
            }

            pub fn key(self) -> char {
                match self { $(Self::$tab => $key,)* }
            }

            #[deny(unreachable_patterns, reason = "two tabs must not share a key")]
            pub fn of_key(key: char) -> Option<Self> {
                match key {
                    $($key => Some(Self::$tab),)*
                    _ => None,
                }
            }
        }
    };
}

tabs! {
    Overview '1' "Overview",
    Processors '2' "Processors",
    Sparks '3' "Sparks",
    Latency '4' "Latency",
    Tasks '5' "Tasks",
    Timeline '6' "Timeline",
    Findings '7' "Findings",
    Counters '8' "Counters",
    Stacks '9' "Stacks",
    Io 'i' "I/O",
}

impl Tab {
    /// The one so many places further on, going round at the ends.
    pub fn turned(self, by: isize) -> Self {
        Self::ALL[(self as isize + by).rem_euclid(Self::ALL.len() as isize) as usize]
    }
}
