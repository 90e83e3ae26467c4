//! A file's name says how Burn is to read or write it: `<name>-<precision>.<extension>`.

use crate::Outcome;
use std::path::{Path, PathBuf};

/// Half comes last: clones of a module share their running statistics, so a cast for a store changes the original.
pub const PRECISIONS: [&str; 3] = ["full", "double", "half"];

pub struct FileName<'a> {
    /// The path without its extension, which a file recorder adds itself.
    pub base: PathBuf,
    /// `full` where the name does not say.
    pub precision: &'static str,
    /// All that follows the first dot.
    pub extension: &'a str,
}

impl<'a> FileName<'a> {
    pub fn of(path: &'a Path) -> Outcome<Self> {
        let (stem, extension) = path
            .file_name()
            .and_then(|name| name.to_str()?.split_once('.'))
            .ok_or_else(|| format!("{} has no extension", path.display()))?;
        let precision = PRECISIONS.into_iter().find(|word| stem.ends_with(word)).unwrap_or("full");
        Ok(Self { base: path.with_file_name(stem), precision, extension })
    }
}
