//! The page of `why --html`.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use sparktop::Frame;
use sparktop_tools::export::html::HtmlReport;
use sparktop_tools::sources::recording::Zone;

use crate::error::Error;
use crate::files::{self, NewFile};

/// It is created before anything is watched, so that a bad path costs no run.
pub struct HtmlFile {
    pub report: HtmlReport,
    path: PathBuf,
    new: NewFile,
    file: File,
}

impl HtmlFile {
    pub fn create(path: PathBuf, overwrite: bool) -> Result<Self, Error> {
        if files::is_standard_stream(&path) {
            return Err(Error::Usage("--html needs a file, as stdout has the verdict".to_owned()));
        }
        let (new, file) = NewFile::create(&path, overwrite)?;
        Ok(Self { report: HtmlReport::default(), path, new, file })
    }

    /// Of the `last` frames, the `principal` one has what the verdict says.
    pub fn finish(mut self, last: &[Arc<Frame>], principal: &Frame) -> Result<(), Error> {
        last.iter().map(|it| &**it).chain([principal]).for_each(|frame| self.report.take(frame));
        self.report.retain(|id| last.iter().any(|it| it.source.id == id));
        let written = self.report.write(&Zone::local(), self.file).and_then(|()| self.new.keep());
        written.map_err(|error| files::cannot_write(&self.path, &error))
    }
}
