//! The path that programs write their eventlogs to, which gives each of them a pipe of its own.
//!
//! Note "Pipe path": logs that share a pipe cannot be told apart, and all that inherit `GHCRTS` open
//! one path. So a new pipe takes over the path as soon as the last has been opened. Each is full
//! until then, which holds its program at the log's header, before `main`. Whatever that program
//! starts, or comes after it, therefore finds another pipe, however late we get a CPU.
//!
//! Programs that start side by side can still open one pipe before we wake. To stop that, the second
//! would have to wait before its path is looked up. But GHC opens for reading too, which never waits
//! on a pipe, and a lease on a file holds an opener only after the lookup. FUSE, ptrace or seccomp
//! could do it, but need privileges or change the program. So such programs are found and named.
//!
//! GHC exits if it cannot open the path, and hangs on a pipe that nobody reads, so in the end the
//! path leads to `/dev/null` for as long as any process knows of it.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, io, process, thread};

use crossbeam_channel::{Receiver, Sender, unbounded};
use parking_lot::Mutex;
use sparktop_inspect::proc::ProcFs;

use super::pipe::Pipe;

pub struct PipePath {
    path: PathBuf,
    /// `None` once it is closed.
    open: Mutex<Option<OpenPipes>>,
}

struct OpenPipes {
    /// The one at the path.
    waiting: Pipe,
    replaced: Sender<Pipe>,
}

impl PipePath {
    /// Also gives each pipe once the path no longer leads to it. The last comes on closing.
    pub fn open() -> io::Result<(Arc<Self>, Receiver<Pipe>)> {
        // The runtime splits `GHCRTS` at spaces, and knows no quotes.
        let is_plain =
            |it: &PathBuf| it.to_str().is_some_and(|it| !it.contains(char::is_whitespace));
        let parent = std::path::absolute(env::temp_dir()).ok().filter(is_plain);
        let folder = tempfile::Builder::new()
            .prefix("sparktop-ghc-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent.unwrap_or_else(|| "/tmp".into()))?;
        let (path, (replaced, pipes)) = (folder.path().join("eventlog"), unbounded());
        let open = Mutex::new(Some(OpenPipes { waiting: Pipe::make(&path)?, replaced }));
        let inlet = Arc::new(Self { path, open });
        // Nobody joins it, since nothing but a writer ends its wait.
        thread::Builder::new().spawn({
            let inlet = Arc::clone(&inlet);
            move || {
                while inlet.admit().is_some() {}
                inlet.close();
            }
        })?;
        let _ = folder.keep();
        Ok((inlet, pipes))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where what is to take over the path is made.
    fn spare(&self) -> PathBuf {
        self.path.with_file_name("next")
    }

    /// Waits for one program. The next pipe is made first, so that only a rename is left to do.
    fn admit(&self) -> Option<()> {
        let (waiting, next) = {
            let open = self.open.lock();
            (open.as_ref()?.waiting.clone(), Pipe::make(&self.spare()))
        };
        waiting.wait_for_writer().ok()?;
        let (mut open, next) = (self.open.lock(), next.ok()?);
        let open = open.as_mut()?;
        fs::rename(self.spare(), &self.path).ok()?;
        open.replaced.send(std::mem::replace(&mut open.waiting, next)).ok()
    }

    /// Later logs go nowhere.
    pub fn close(&self) {
        let Some(OpenPipes { waiting, replaced }) = self.open.lock().take() else { return };
        let _ = fs::remove_file(self.spare());
        let _ =
            symlink("/dev/null", self.spare()).and_then(|()| fs::rename(self.spare(), &self.path));
        // A program may have opened it just now.
        let _ = replaced.send(waiting);
    }

    /// The processes that have opened `pipe`, without their children, which inherit it.
    pub fn writers_of(&self, pipe: &Pipe) -> Vec<u32> {
        let mut holders = self.users().unwrap_or_default();
        holders.retain(|&pid| pipe.is_open_in(pid));
        let is_heir = |pid| parent_of(pid).is_none_or(|parent| holders.contains(&parent));
        holders.iter().copied().filter(|&pid| !is_heir(pid)).collect()
    }

    pub fn remove_unless_known(&self) {
        if self.users().is_ok_and(|users| users.is_empty()) {
            let _ = fs::remove_file(&self.path);
            let _ = self.path.parent().map(fs::remove_dir);
        }
    }

    /// The processes that have been told the path.
    fn users(&self) -> io::Result<Vec<u32>> {
        let path = self.path.to_string_lossy();
        let proc = ProcFs::default();
        let knows = |&pid: &u32| {
            let told = [proc.process(pid).command_line(), proc.process(pid).environment()];
            told.iter().flatten().flatten().any(|it| it.to_string_lossy().contains(&*path))
        };
        Ok(proc.pids()?.into_iter().filter(|&pid| pid != process::id()).filter(knows).collect())
    }
}

fn parent_of(pid: u32) -> Option<u32> {
    ProcFs::default().process(pid).stat().ok().map(|stat| stat.parent)
}
