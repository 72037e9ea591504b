//! What a Rust future in another process's memory is waiting for, and what it holds.
//!
//! An `async fn` is an enum with a variant for each await, and debug info declares each variant at its
//! await's line. Any other future is entered field by field. A [`plan`] for each type keeps the fields
//! that lead anywhere, and a [`walk`] follows it to the [`leaves`], the futures that really wait.

mod coroutine;
mod leaves;
mod plan;
mod walk;

pub(crate) use self::leaves::Detail;
pub(crate) use self::plan::{PlaceId, Plan, Plans};
pub(crate) use self::walk::{Awaiting, Walker};
