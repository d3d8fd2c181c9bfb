//! Writes a file whole or not at all, and leaves it what it was: its mode, owner and links stay.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, anyhow, bail, ensure};
use rustix::fs::{Access, FallocateFlags, XattrFlags};
use rustix::io::Errno;

use super::{Identity, Temporary, folder_of, inputs};
use crate::signals::Held;
use crate::usage::wrong_call;

/// Linux's own limits.
const MAX_LINKS: usize = 40;
const MAX_ATTRIBUTE_BYTES: usize = 1 << 16;

/// A place that may be written. It is checked first, so that no time is spent on the contents of
/// one that may not.
pub struct Output {
    /// As the user wrote it.
    name: PathBuf,
    target: Target,
}

enum Target {
    /// A pipe, a device or an open descriptor, which is added to and never replaced.
    Stream(Stream),
    /// Its path has no symbolic link.
    File(PathBuf),
}

enum Stream {
    Open(File),
    /// Opening a named pipe waits for its reader, so that is put off.
    Named(PathBuf),
}

impl Output {
    /// Refuses the inputs that have been read so far, and the command's other outputs.
    pub fn new(path: &Path) -> Result<Output> {
        Output::updating(path, None)
    }

    /// The same, for new contents of the input `updated`, which may be replaced.
    pub fn updating(path: &Path, updated: Option<Identity>) -> Result<Output> {
        let check = || {
            let target = Target::find(path)?;
            if let Target::File(file) = &target {
                check_not_input(file, updated)?;
                check_writable(file)?;
                claim(file)?;
            }
            anyhow::Ok(Output { name: path.to_owned(), target })
        };
        check().map_err(|error| wrong_call!("cannot write {}: {error}", path.display()))
    }

    pub fn is_stream(&self) -> bool {
        matches!(self.target, Target::Stream(_))
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        let write = || match &self.target {
            Target::Stream(Stream::Open(file)) => {
                // What has been printed may go to the same place, and comes first.
                io::stdout().flush()?;
                { file }.write_all(bytes)
            }
            Target::Stream(Stream::Named(path)) => {
                OpenOptions::new().append(true).open(path)?.write_all(bytes)
            }
            Target::File(path) => write_file(path, bytes),
        };
        // Only the kind: the full error may name a temporary file.
        write().map_err(|error| match error.raw_os_error() {
            Some(_) => anyhow!("cannot write {}: {error}", self.name.display()),
            None => anyhow!("cannot write {}: {}", self.name.display(), error.kind()),
        })
    }
}

impl Target {
    /// Follows links one at a time, since the last of `/dev/stdout` leads past the descriptor to
    /// its file, and since a link may lead to a file that is yet to be made.
    fn find(path: &Path) -> Result<Target> {
        if path == Path::new("-") {
            return Target::descriptor(io::stdout().as_fd());
        }
        // The kernel may refuse to follow another user's link in a shared folder.
        if let Some(error) =
            path.metadata().err().filter(|it| it.kind() == ErrorKind::PermissionDenied)
        {
            return Err(error.into());
        }
        let mut path = path.to_owned();
        for _ in 0..MAX_LINKS {
            let is_folder = path.is_dir() || path.to_string_lossy().ends_with('/');
            ensure!(!is_folder, "it is a folder");
            let name = path.file_name().ok_or_else(|| anyhow!("it is not a file's name"))?;
            let folder = match folder_of(&path).canonicalize() {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    bail!("its folder does not exist")
                }
                folder => folder?,
            };
            if folder.starts_with("/proc") && folder.ends_with("fd") {
                return Target::in_proc(folder.join(name));
            }
            match folder.join(name).read_link() {
                Ok(next) => path = folder.join(next),
                Err(_) => return Target::at(folder.join(name)),
            }
        }
        bail!("its links form a loop")
    }

    fn in_proc(path: PathBuf) -> Result<Target> {
        ensure!(path.is_symlink(), "no such descriptor is open");
        let number = path.file_name().and_then(|name| name.to_str()?.parse::<RawFd>().ok());
        match number.filter(|_| fs::canonicalize("/proc/self").is_ok_and(|us| path.starts_with(us)))
        {
            // SAFETY: the descriptor is open, and no other thread closes any.
            Some(number) => Target::descriptor(unsafe { BorrowedFd::borrow_raw(number) }),
            None => Ok(Target::Stream(Stream::Named(path))),
        }
    }

    fn at(path: PathBuf) -> Result<Target> {
        match path.metadata() {
            Ok(file) if !file.is_file() => Ok(Target::Stream(Stream::Named(path))),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            _ => Ok(Target::File(path)),
        }
    }

    /// A duplicate shares the descriptor's position, and whether it appends.
    fn descriptor(descriptor: BorrowedFd) -> Result<Target> {
        Ok(Target::Stream(Stream::Open(descriptor.try_clone_to_owned()?.into())))
    }
}

fn check_not_input(path: &Path, updated: Option<Identity>) -> Result<()> {
    let identity = Identity::at(path).filter(|&identity| Some(identity) != updated);
    match identity.and_then(|identity| inputs().get(&identity).cloned()) {
        Some(input) => bail!("that would overwrite the input {}", input.display()),
        None => Ok(()),
    }
}

fn check_writable(path: &Path) -> Result<()> {
    let Ok(file) = path.metadata() else {
        let access = rustix::fs::access(folder_of(path), Access::WRITE_OK);
        return Ok(access.map_err(io::Error::from)?);
    };
    // The mode holds for root too.
    ensure!(!file.permissions().readonly(), "it is read-only");
    Ok(rustix::fs::access(path, Access::WRITE_OK).map_err(io::Error::from)?)
}

fn claim(path: &Path) -> Result<()> {
    static CLAIMED: Mutex<Vec<(PathBuf, Option<Identity>)>> = Mutex::new(Vec::new());
    let mut claimed = CLAIMED.lock().unwrap_or_else(PoisonError::into_inner);
    // A file with one name may be replaced, and its number given to another.
    let linked = path.metadata().ok().filter(|file| file.nlink() > 1);
    let identity = linked.as_ref().and_then(Identity::of);
    let is_same =
        |(other, id): &(PathBuf, _)| other == path || (identity.is_some() && identity == *id);
    ensure!(!claimed.iter().any(is_same), "two outputs would both be that file");
    claimed.push((path.to_owned(), identity));
    Ok(())
}

/// A new file takes the place of an old one only if it can be the same in all but its contents.
fn write_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let Ok(old) = path.metadata() else { return replace(path, None, bytes) };
    if old.nlink() > 1 {
        return overwrite(path, bytes);
    }
    match replace(path, Some(&old), bytes).map_err(|error| (error.kind(), error)) {
        // It is another user's, or is mounted by itself, or its folder takes no new file.
        Err((
            ErrorKind::PermissionDenied
            | ErrorKind::InvalidInput
            | ErrorKind::ResourceBusy
            | ErrorKind::ReadOnlyFilesystem,
            _,
        )) => overwrite(path, bytes),
        result => result.map_err(|(_, error)| error),
    }
}

fn replace(path: &Path, old: Option<&Metadata>, bytes: &[u8]) -> io::Result<()> {
    // The umask applies, as to any new file.
    let mode = Permissions::from_mode(if old.is_some() { 0o600 } else { 0o666 });
    let (temporary, mut file) = Temporary::file_in(folder_of(path), mode)?;
    if let Some(old) = old {
        let new = file.metadata()?;
        if (new.uid(), new.gid()) != (old.uid(), old.gid()) {
            fchown(&file, Some(old.uid()), Some(old.gid()))?;
        }
        copy_attributes(path, &file);
        file.set_permissions(old.permissions())?;
    }
    file.write_all(bytes)?;
    fs::rename(temporary.path(), path)
}

/// Access control lists are among them. Some are not ours to set, and some file systems have none.
fn copy_attributes(from: &Path, to: &File) {
    let [mut names, mut value] = [(); 2].map(|()| vec![0; MAX_ATTRIBUTE_BYTES]);
    let length = rustix::fs::listxattr(from, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
        if let Ok(length) = rustix::fs::getxattr(from, name, &mut value[..]) {
            let _ = rustix::fs::fsetxattr(to, name, &value[..length], XattrFlags::empty());
        }
    }
}

/// Neither a full disk nor a signal stops it half way.
fn overwrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = OpenOptions::new().write(true).open(path)?;
    let (old_length, length) = (file.metadata()?.len(), bytes.len() as u64);
    let _held = Held::endings();
    match rustix::fs::fallocate(&file, FallocateFlags::empty(), 0, length.max(1)) {
        Ok(()) | Err(Errno::OPNOTSUPP) => {}
        Err(error) => return file.set_len(old_length).and(Err(error.into())),
    }
    file.write_all(bytes)?;
    file.set_len(length)
}
