//! Writing files without ever leaving half of one.

use std::{
    fs,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use crate::base::error::{Error, Result};

/// The most symbolic links that are followed in a row, as in Linux.
const MAX_LINKS: usize = 40;

/// Replaces the file at `path` atomically by what `write` writes. A stream is appended to instead.
pub fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    try_replace(path, write).map_err(|cause| Error::io("write", path, cause))
}

fn try_replace(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let write_to = |file: &fs::File| {
        let mut writer = BufWriter::new(file);
        write(&mut writer)?;
        writer.flush()
    };
    if is_stream(path) {
        return write_to(&open_stream(path)?);
    }
    // Through a symbolic link, it is the target that is replaced.
    let path = links(path).last().ok_or(io::ErrorKind::NotFound)?;
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let temporary = tempfile::Builder::new().make_in(folder, |name| fs::File::create_new(name))?;
    if let Ok(metadata) = fs::metadata(&path) {
        temporary.as_file().set_permissions(metadata.permissions())?;
    }
    write_to(temporary.as_file())?;
    temporary.as_file().sync_all()?;
    temporary.persist(path)?;
    Ok(())
}

/// Whether `path` is a device, a pipe or an open descriptor such as /dev/stdout. The last may lead
/// to a regular file, but one that the shell has opened and that is not ours to replace.
pub fn is_stream(path: &Path) -> bool {
    descriptor(path).is_some() || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

fn open_stream(path: &Path) -> io::Result<fs::File> {
    // A copy of a descriptor shares its position, so what is printed next overwrites nothing.
    #[cfg(unix)]
    if let (Some(found), Ok(own)) = (descriptor(path), fs::canonicalize("/dev/fd")) {
        use std::os::fd::AsFd;
        if found == own.join("1") {
            io::stdout().flush()?;
            return Ok(io::stdout().as_fd().try_clone_to_owned()?.into());
        } else if found == own.join("2") {
            return Ok(io::stderr().as_fd().try_clone_to_owned()?.into());
        }
    }
    fs::File::options().append(true).open(path)
}

/// The entry in a process's folder of open descriptors that `path` leads through.
fn descriptor(path: &Path) -> Option<PathBuf> {
    links(path).find_map(|link| {
        let folder = fs::canonicalize(link.parent()?).ok()?;
        let is_listing = folder == Path::new("/dev/fd")
            || (folder.starts_with("/proc") && folder.ends_with("fd"));
        is_listing.then_some(folder.join(link.file_name()?))
    })
}

/// `path`, and each that it leads to as a symbolic link.
fn links(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let target = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(std::path::absolute(path).ok(), target).take(MAX_LINKS)
}
