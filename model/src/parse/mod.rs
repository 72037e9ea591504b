//! Reading one frame from its JSON, which may come from another program or a later release.

#[cfg(test)]
mod tests;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::frame::{FRAME_VERSION, Frame, FrameData};
use super::limits::{self, Limit};

/// Why some bytes give no frame.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    /// They are something else, or a damaged frame.
    #[error("not a frame: {0}")]
    NotAFrame(String),
    /// They are a frame of this later version.
    #[error("a frame of version {0}, newer than this sparktop reads ({FRAME_VERSION}); upgrade it")]
    NewerVersion(u64),
    /// They would take too much memory.
    #[error("a frame past the limit of {0}")]
    PastLimit(Limit),
}

/// Reads one JSON object. Only `version`, `source` and `elapsed_ns` must be there, and keys,
/// metrics and words that this release does not know are passed over.
pub fn parse_frame(json: &[u8]) -> Result<Frame, FrameError> {
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err(FrameError::NotAFrame("it is no JSON object".to_owned()));
    }
    limits::check_text(json).map_err(FrameError::PastLimit)?;
    // One check of the whole text is quicker than serde's check of each key.
    let parsed = str::from_utf8(json)
        .map_or_else(|_| serde_json::from_slice::<FrameData>(json), serde_json::from_str);
    match parsed {
        Ok(data) if data.version > FRAME_VERSION => {
            Err(FrameError::NewerVersion(data.version.into()))
        }
        Ok(data) => Ok(Frame::from(data)),
        Err(error) => Err(explain(json, error.to_string())),
    }
}

fn explain(json: &[u8], mut message: String) -> FrameError {
    /// What every version has. A log line may have a `version` too, but hardly both.
    #[derive(Deserialize)]
    struct VersionProbe {
        version: u64,
        #[serde(rename = "source")]
        _source: IgnoredAny,
    }

    match serde_json::from_slice(json) {
        Ok(VersionProbe { version, .. }) if version > FRAME_VERSION.into() => {
            FrameError::NewerVersion(version)
        }
        _ => Limit::named_in(&message).map_or_else(
            || {
                // It can quote a value of any length.
                message.truncate(message.floor_char_boundary(200));
                FrameError::NotAFrame(message)
            },
            FrameError::PastLimit,
        ),
    }
}
