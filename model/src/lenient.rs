//! The fields that need more than a derived reader: bounded lists, and sets of words that may grow.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{self, StrDeserializer};
use serde::de::{DeserializeOwned, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::limits::Limit;

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
struct BorrowedStr<'a>(#[serde(borrow)] Cow<'a, str>);

pub(crate) fn known<T: DeserializeOwned>(word: &str) -> Option<T> {
    T::deserialize(StrDeserializer::<value::Error>::new(word)).ok()
}

/// An unknown word is as good as none.
pub(crate) fn word<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    from: D,
) -> Result<Option<T>, D::Error> {
    Ok(Option::<BorrowedStr>::deserialize(from)?.and_then(|text| known(&text.0)))
}

/// Those of a list that are known.
pub(crate) fn words<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    from: D,
) -> Result<Vec<T>, D::Error> {
    Ok(list::<_, BorrowedStr>(from)?.iter().filter_map(|text| known(&text.0)).collect())
}

pub(crate) fn word_or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
    from: D,
) -> Result<T, D::Error> {
    word(from).map(Option::unwrap_or_default)
}

/// Looks up each key of an object, and hands on the numbers of those that are known.
pub(crate) fn numbers<'de, D: Deserializer<'de>, K>(
    from: D,
    look_up: fn(&str) -> Option<K>,
    take: impl FnMut(K, u64),
) -> Result<(), D::Error> {
    from.deserialize_map(Numbers(look_up, take))
}

struct Numbers<K, F>(fn(&str) -> Option<K>, F);

impl<'de, K, F: FnMut(K, u64)> Visitor<'de> for Numbers<K, F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of whole numbers")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some(BorrowedStr(name)) = map.next_key()? {
            let Some(key) = self.0(&name) else {
                map.next_value::<IgnoredAny>()?;
                continue;
            };
            if let Some(value) = map.next_value()? {
                self.1(key, value);
            }
        }
        Ok(())
    }
}

pub(crate) fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Vec<T>, D::Error> {
    bounded(from, Limit::Entries)
}

pub(crate) fn bounded<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
    limit: Limit,
) -> Result<Vec<T>, D::Error> {
    from.deserialize_seq(Bounded(limit, PhantomData))
}

/// Stops at the limit, since three bytes of JSON can stand for hundreds in memory.
struct Bounded<T>(Limit, PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Bounded<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<Vec<T>, A::Error> {
        let mut list = Vec::new();
        while let Some(entry) = entries.next_element()? {
            if list.len() == self.0.most() {
                return Err(A::Error::custom(self.0));
            }
            list.push(entry);
        }
        Ok(list)
    }
}
