//! The fields that need more than a derived reader: bounded lists, and sets of words that may grow.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{self, StrDeserializer};
use serde::de::{DeserializeOwned, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::Limit;
use crate::stats::catalogue::Metric;
use crate::stats::finding::Finding;
use crate::stats::frame::{ProcessorFrame, State};
use crate::stats::sparks::Fate;
use crate::stats::values::Values;

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

fn known<T: DeserializeOwned>(word: &str) -> Option<T> {
    T::deserialize(StrDeserializer::<value::Error>::new(word)).ok()
}

/// An unknown word is as good as none.
pub(crate) fn word<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    from: D,
) -> Result<Option<T>, D::Error> {
    Ok(Option::<Text>::deserialize(from)?.and_then(|text| known(&text.0)))
}

pub(crate) fn state<'de, D: Deserializer<'de>>(from: D) -> Result<State, D::Error> {
    word(from).map(Option::unwrap_or_default)
}

pub(crate) fn fates<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<Fate, u64>, D::Error> {
    let mut fates = BTreeMap::new();
    from.deserialize_map(Readings(known::<Fate>, |fate, count| _ = fates.insert(fate, count)))?;
    Ok(fates)
}

impl<'de, M: Metric, const N: usize> Deserialize<'de> for Values<M, N> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut values = Self::default();
        from.deserialize_map(Readings(M::named, |metric, value| values.set(metric, value)))?;
        Ok(values)
    }
}

/// Looks each key up, and hands on the numbers of those that are known.
struct Readings<K, F>(fn(&str) -> Option<K>, F);

impl<'de, K, F: FnMut(K, u64)> Visitor<'de> for Readings<K, F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of whole numbers")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some(Text(name)) = map.next_key()? {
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

pub(crate) fn processors<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Vec<ProcessorFrame>, D::Error> {
    let processors = from.deserialize_seq(Bounded(Limit::Processors, PhantomData))?;
    Ok(processors.into_iter().map(ProcessorFrame).collect())
}

pub(crate) fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Vec<T>, D::Error> {
    from.deserialize_seq(Bounded(Limit::Entries, PhantomData))
}

/// Those of an unknown kind or form are passed over. The tools work out their own in any case.
pub(crate) fn findings<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Finding>, D::Error> {
    let entries: Vec<Box<RawValue>> = list(from)?;
    Ok(entries.iter().filter_map(|it| serde_json::from_str(it.get()).ok()).collect())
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
