//! Rust's types, as far as they tell where things are in memory.

use std::rc::Rc;

use super::{DebugInfo, Entry, EntryId};

const MOST_CACHED: usize = 200_000;

pub(crate) struct Type {
    pub(crate) id: EntryId,
    /// With its arguments, and without its path.
    pub(crate) name: String,
    /// With its path, and without its arguments, such as `tokio::sync::mutex::Mutex`.
    pub(crate) path: String,
    pub(crate) size: u64,
    pub(crate) form: Form,
}

pub(crate) enum Form {
    Scalar,
    Pointer(Option<EntryId>),
    Struct(Vec<Field>),
    /// Any of its fields may hold no value.
    Union(Vec<Field>),
    /// A coroutine is one too.
    Enum {
        tag: Option<Field>,
        variants: Vec<Variant>,
    },
    Array(EntryId, u64),
}

#[derive(Clone)]
pub(crate) struct Field {
    pub(crate) name: String,
    pub(crate) offset: u64,
    pub(crate) of_type: EntryId,
}

pub(crate) struct Variant {
    /// `None` for the one that all other values stand for.
    pub(crate) tag: Option<u64>,
    /// A struct of the variant's fields.
    pub(crate) fields: Field,
    /// For a coroutine, it is declared at the await.
    pub(crate) entry: EntryId,
}

impl Type {
    /// Those of a struct or a union.
    pub(crate) fn fields(&self) -> &[Field] {
        if let Form::Struct(fields) | Form::Union(fields) = &self.form { fields } else { &[] }
    }

    pub(crate) fn field(&self, name: &str) -> Option<&Field> {
        self.fields().iter().find(|it| it.name == name)
    }
}

impl DebugInfo {
    pub(crate) fn type_at(&self, id: EntryId) -> Option<Rc<Type>> {
        if let Some(known) = self.types.borrow().get(&id) {
            return known.clone();
        }
        let plain = |id| Some(read(&self.definition(self.entry(id)?)?));
        let read = plain(id).map(|mut of| {
            // An array has no size of its own.
            if let Form::Array(item, count) = of.form {
                of.size = plain(item).map_or(0, |item| item.size.saturating_mul(count));
            }
            Rc::new(of)
        });
        let mut types = self.types.borrow_mut();
        if types.len() >= MOST_CACHED {
            types.clear();
        }
        types.entry(id).or_insert(read).clone()
    }

    /// Some units only declare a type that another defines.
    fn definition(&self, entry: Entry) -> Option<Entry> {
        let is_alias = |it: &Entry| {
            [gimli::DW_TAG_typedef, gimli::DW_TAG_const_type, gimli::DW_TAG_volatile_type]
                .contains(&it.tag())
        };
        let mut aliased =
            std::iter::successors(Some(entry), |it| self.entry(it.reference(gimli::DW_AT_type)?))
                .take(16);
        let entry = aliased.find(|it| !is_alias(it))?;
        if !entry.is_declaration() {
            return Some(entry);
        }
        let path = Vec::from_iter(entry.scope().into_iter().chain(entry.text(gimli::DW_AT_name)));
        self.find(&Vec::from_iter(path.iter().map(String::as_str)), entry.id(), |it| {
            !it.is_declaration() && it.tag() == entry.tag()
        })
    }
}

fn read(entry: &Entry) -> Type {
    let name = entry.text(gimli::DW_AT_name).unwrap_or_default();
    let bare = name.split('<').next().unwrap_or_default().to_owned();
    let path = Vec::from_iter(entry.scope().into_iter().chain([bare])).join("::");
    let children = entry.children();
    let fields = || children.iter().filter_map(field).collect();
    let form = match entry.tag() {
        gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type => {
            Form::Pointer(entry.reference(gimli::DW_AT_type))
        }
        gimli::DW_TAG_union_type => Form::Union(fields()),
        gimli::DW_TAG_array_type => {
            let count = children.iter().find_map(|it| it.number(gimli::DW_AT_count));
            entry
                .reference(gimli::DW_AT_type)
                .zip(count)
                .map_or(Form::Scalar, |(item, count)| Form::Array(item, count))
        }
        gimli::DW_TAG_structure_type => match children
            .iter()
            .find(|it| it.tag() == gimli::DW_TAG_variant_part)
            .map(Entry::children)
        {
            Some(parts) => Form::Enum {
                tag: parts.iter().find_map(field),
                variants: parts.iter().filter_map(variant).collect(),
            },
            None => Form::Struct(fields()),
        },
        _ => Form::Scalar,
    };
    let size = entry
        .number(gimli::DW_AT_byte_size)
        .unwrap_or(if matches!(form, Form::Pointer(_)) { 8 } else { 0 });
    Type { id: entry.id(), name, path, size, form }
}

fn field(member: &Entry) -> Option<Field> {
    (member.tag() == gimli::DW_TAG_member).then_some(())?;
    let (name, of_type) =
        (member.text(gimli::DW_AT_name).unwrap_or_default(), member.reference(gimli::DW_AT_type)?);
    Some(Field { name, offset: member.number(gimli::DW_AT_data_member_location)?, of_type })
}

fn variant(entry: &Entry) -> Option<Variant> {
    let member =
        (entry.tag() == gimli::DW_TAG_variant).then(|| entry.children())?.into_iter().next()?;
    let tag = entry.die.attr(gimli::DW_AT_discr_value).map(|it| {
        it.udata_value().or(it.sdata_value().map(i64::cast_unsigned)).unwrap_or(u64::MAX)
    });
    Some(Variant { tag, fields: field(&member)?, entry: member.id() })
}
