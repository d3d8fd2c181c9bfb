//! The secret that authenticates cached code, and the file that keeps it.

use std::fmt;
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::host::fork::{NoFork, StaticMutex};
use crate::host::private_files;

/// Room for the digits, and for any space that an editor may leave around them.
const MAX_FILE_BYTES: u64 = 1024;
const OPEN_TO_OTHERS: u32 = 0o077;

/// Whoever has it can run code in the processes that use it.
pub struct Secret(pub(super) [u8; blake3::KEY_LEN]);

/// Finds the user's secret, at its first use.
#[derive(Debug)]
pub struct Keyring {
    /// The first that has a secret, or can be given one, is used.
    files: Vec<PathBuf>,
    lasting: OnceLock<Secret>,
}

impl Keyring {
    /// Touches no file. These are the driver's own, so one that is damaged or exposed is replaced.
    /// It is kept for good, like the disk caches that use it.
    pub fn shared(files: Vec<PathBuf>) -> &'static Self {
        static ALL: StaticMutex<Vec<&Keyring>> = StaticMutex::new(Vec::new());
        let mut all = ALL.lock();
        let known = all.iter().copied().find(|known| known.files == files);
        known.unwrap_or_else(|| all.push_mut(Box::leak(Box::new(Self::new(files)))))
    }

    /// A file that the user has chosen. It is made if it is missing, and never replaced.
    pub fn named(file: PathBuf) -> io::Result<&'static Self> {
        let secret = match fs::canonicalize(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => create(&file),
            real => read(&real?),
        }?;
        let (keyring, _no_fork) = (Self::shared(vec![file]), NoFork::enter());
        keyring.lasting.get_or_init(|| secret);
        Ok(keyring)
    }

    pub(super) fn new(files: Vec<PathBuf>) -> Self {
        Self { files, lasting: OnceLock::new() }
    }

    /// The secret that later processes will have too. A failure is not remembered.
    pub fn lasting(&self) -> Option<&Secret> {
        self.lasting.get().or_else(|| {
            let _no_fork = NoFork::enter();
            let secret = self.files.iter().find_map(|file| read_or_renew(file).ok())?;
            Some(self.lasting.get_or_init(|| secret))
        })
    }
}

impl Secret {
    /// One that is written nowhere. None if the system has no randomness to give.
    pub fn of_process() -> Option<&'static Self> {
        static SECRET: OnceLock<Secret> = OnceLock::new();
        let _no_fork = NoFork::enter();
        SECRET.get().or_else(|| Self::random().ok().map(|secret| SECRET.get_or_init(|| secret)))
    }

    #[cfg(any(test, fuzzing))]
    pub const PUBLIC: Self = Self([0; _]);

    fn random() -> io::Result<Self> {
        let mut bytes = [0; _];
        getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self(bytes))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Secret")
    }
}

fn read_or_renew(file: &Path) -> io::Result<Secret> {
    read(file).or_else(|error| {
        let is_unfit = matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::PermissionDenied)
            || error.raw_os_error() == Some(libc::ELOOP);
        if !is_unfit && error.kind() != ErrorKind::NotFound {
            return Err(error);
        }
        private_files::make_folder(file.parent().ok_or(error)?)?;
        if is_unfit {
            // Another process may have been quicker.
            let _ = fs::remove_file(file);
        }
        create(file)
    })
}

/// The file is in hexadecimal, so the zeros that a power cut leaves are refused, not taken as a secret.
fn read(path: &Path) -> io::Result<Secret> {
    let exposed = || {
        let text = "it must be a file of your own that nobody else can read or write (chmod 600)";
        io::Error::new(ErrorKind::PermissionDenied, text)
    };
    let (file, metadata) =
        private_files::open(path, OpenOptions::new().read(true)).map_err(|error| {
            if error.kind() == ErrorKind::PermissionDenied { exposed() } else { error }
        })?;
    if metadata.mode() & OPEN_TO_OTHERS != 0 {
        return Err(exposed());
    }
    let mut text = Vec::new();
    file.take(MAX_FILE_BYTES).read_to_end(&mut text)?;
    let digits = blake3::Hash::from_hex(text.trim_ascii());
    let damaged = |_| io::Error::new(ErrorKind::InvalidData, "it must hold 64 hexadecimal digits");
    Ok(Secret(digits.map_err(damaged)?.into()))
}

/// Of several processes that do this at once, all get the secret of the first.
fn create(file: &Path) -> io::Result<Secret> {
    let text = format!("{}\n", blake3::Hash::from(Secret::random()?.0).to_hex());
    private_files::check_size(text.len() as u64)?;
    private_files::write_whole(file, text.as_bytes(), |whole| {
        match fs::hard_link(whole, file) {
            // Some file systems have no links.
            Err(error) if error.kind() != ErrorKind::AlreadyExists => fs::rename(whole, file),
            _ => fs::remove_file(whole),
        }
    })?;
    read(file)
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn secret_in(files: &[&Path]) -> Option<[u8; 32]> {
        Keyring::new(files.iter().map(Into::into).collect()).lasting().map(|secret| secret.0)
    }

    #[test]
    fn first_users_that_race_agree_on_one_private_file() {
        let home = tempfile::tempdir().unwrap();
        let file = home.path().join("state/key");
        let start = std::sync::Barrier::new(8);
        let race = || {
            start.wait();
            secret_in(&[&file]).unwrap()
        };
        let secrets = std::thread::scope(|scope| {
            [(); 8].map(|()| scope.spawn(race)).map(|thread| thread.join().unwrap())
        });
        assert_eq!(secrets, [secret_in(&[&file]).unwrap(); 8]);
        assert_eq!(fs::metadata(&file).unwrap().mode() & 0o777, 0o600);
        assert_eq!(fs::read_dir(file.parent().unwrap()).unwrap().count(), 1);
    }

    #[test]
    fn a_damaged_or_exposed_secret_is_replaced_unless_the_user_named_it() {
        let home = tempfile::tempdir().unwrap();
        let file = home.path().join("state/key");
        let set_mode = |mode| fs::set_permissions(&file, Permissions::from_mode(mode)).unwrap();
        let faults: [&dyn Fn(); 5] = [
            &|| set_mode(0o640),
            &|| set_mode(0o602),
            &|| fs::write(&file, "").unwrap(),
            &|| fs::write(&file, [0; 65]).unwrap(),
            &|| fs::write(&file, "abcd").unwrap(),
        ];
        for spoil in faults {
            let before = secret_in(&[&file]).unwrap();
            spoil();
            let spoiled = fs::read(&file).unwrap();
            assert!(Keyring::named(file.clone()).is_err());
            assert_eq!(fs::read(&file).unwrap(), spoiled);
            let after = secret_in(&[&file]).unwrap();
            assert!(after != before && secret_in(&[&file]) == Some(after));
        }
        let link = file.with_file_name("link");
        symlink(&file, &link).unwrap();
        let named = Keyring::named(link.clone()).unwrap().lasting().map(|secret| secret.0);
        assert_eq!(named, secret_in(&[&file]));
        assert_ne!(secret_in(&[&link]), named);
    }

    #[test]
    fn a_place_that_cannot_be_written_is_passed_over_and_tried_again() {
        let home = tempfile::tempdir().unwrap();
        let (obstacle, second) = (home.path().join("state"), home.path().join("cache/key"));
        fs::write(&obstacle, "a file").unwrap();
        let first = obstacle.join("key");
        assert!(secret_in(&[&first, &second]).is_some() && second.exists());
        let keyring = Keyring::new(vec![first]);
        assert!(keyring.lasting().is_none());
        fs::remove_file(obstacle).unwrap();
        assert!(keyring.lasting().is_some());
    }
}
