//! The path that programs write their eventlogs to, which gives each of them a pipe of its own.
//!
//! Logs that share a pipe cannot be told apart. So as soon as one has begun, a new pipe takes over
//! the path. GHC exits if it cannot open the path, and hangs on a pipe that nobody reads, so in the
//! end the path leads to `/dev/null` for as long as any process knows of it.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, io, process};

use rustix::fs::OFlags;

pub struct Inlet {
    path: PathBuf,
}

impl Inlet {
    /// Makes its private folder. The runtime splits `GHCRTS` at spaces, and knows no quotes.
    pub fn make() -> io::Result<Self> {
        let is_plain =
            |it: &PathBuf| it.to_str().is_some_and(|it| !it.contains(char::is_whitespace));
        let parent = std::path::absolute(env::temp_dir()).ok().filter(is_plain);
        let folder = tempfile::Builder::new()
            .prefix("sparktop-ghc-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir_in(parent.unwrap_or_else(|| "/tmp".into()))?;
        Ok(Self { path: folder.keep().join("eventlog") })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The reading end of a new pipe at the path. It does not block.
    pub fn renew(&self) -> io::Result<File> {
        self.replace(|next| {
            make_pipe(next)?;
            File::options().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(next)
        })
    }

    /// Later logs go nowhere.
    pub fn close(&self) -> io::Result<()> {
        self.replace(|next| symlink("/dev/null", next))
    }

    fn replace<T>(&self, make: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
        let next = self.path.with_file_name("next");
        let _ = fs::remove_file(&next);
        let made = make(&next)?;
        fs::rename(next, &self.path).map(|()| made)
    }

    /// The process that has `pipe` open, if it still runs. Its children may have it too.
    pub fn writer_of(&self, pipe: &File) -> Option<u32> {
        let identity = |facts: fs::Metadata| (facts.dev(), facts.ino());
        let pipe = identity(pipe.metadata().ok()?);
        self.users().ok()?.into_iter().find(|pid| {
            let files = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
            files.filter_map(|it| fs::metadata(it.path()).ok()).map(identity).any(|it| it == pipe)
        })
    }

    pub fn remove_unless_known(&self) {
        if self.users().is_ok_and(|users| users.is_empty()) {
            let _ = fs::remove_file(&self.path);
            let _ = self.path.parent().map(fs::remove_dir);
        }
    }

    /// The processes that have been told the path, by rising pid.
    fn users(&self) -> io::Result<Vec<u32>> {
        let path = self.path.to_string_lossy();
        let knows = |pid: &u32| {
            ["cmdline", "environ"].iter().any(|file| {
                let words = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
                String::from_utf8_lossy(&words).contains(&*path)
            })
        };
        let pids =
            fs::read_dir("/proc")?.filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok());
        Ok(pids.filter(|&pid| pid != process::id()).filter(knows).collect())
    }
}

#[cfg(target_os = "linux")]
fn make_pipe(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::mkfifoat(rustix::fs::CWD, path, rustix::fs::Mode::from_raw_mode(0o600))?)
}

#[cfg(not(target_os = "linux"))]
fn make_pipe(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
