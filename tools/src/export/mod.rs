//! Traces and frames in the formats of other tools.

pub mod gr;
pub mod html;
pub mod perfetto;
pub mod profile;
