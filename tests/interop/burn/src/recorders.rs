//! Saves and loads any record with the recorder that its file name asks for (up to Burn 0.21).

use crate::{file_name::FileName, Outcome};
use burn::{prelude::*, record::*};
use std::{fs, path::Path};

pub const EXTENSIONS: [&str; 8] = ["mpk", "mpk.gz", "bin", "bin.gz", "json", "json.gz", "memory.mpk", "memory.bin"];

pub fn save<B: Backend, R: Record<B>>(record: R, path: &Path) -> Outcome<()> {
    match FileName::of(path)?.precision {
        "half" => save_as::<B, R, HalfPrecisionSettings>(record, path),
        "double" => save_as::<B, R, DoublePrecisionSettings>(record, path),
        _ => save_as::<B, R, FullPrecisionSettings>(record, path),
    }
}

pub fn load<B: Backend, R: Record<B>>(path: &Path) -> Outcome<R> {
    match FileName::of(path)?.precision {
        "half" => load_as::<B, R, HalfPrecisionSettings>(path),
        "double" => load_as::<B, R, DoublePrecisionSettings>(path),
        _ => load_as::<B, R, FullPrecisionSettings>(path),
    }
}

pub fn save_as<B: Backend, R: Record<B>, S: PrecisionSettings>(record: R, path: &Path) -> Outcome<()> {
    let FileName { base, extension, .. } = FileName::of(path)?;
    match extension {
        "mpk" => NamedMpkFileRecorder::<S>::new().record(record, base)?,
        "mpk.gz" => NamedMpkGzFileRecorder::<S>::new().record(record, base)?,
        "bin" => BinFileRecorder::<S>::new().record(record, base)?,
        "bin.gz" => BinGzFileRecorder::<S>::new().record(record, base)?,
        "json" => PrettyJsonFileRecorder::<S>::new().record(record, base)?,
        "json.gz" => JsonGzFileRecorder::<S>::new().record(record, base)?,
        "memory.mpk" => fs::write(path, NamedMpkBytesRecorder::<S>::new().record(record, ())?)?,
        "memory.bin" => fs::write(path, BinBytesRecorder::<S>::new().record(record, ())?)?,
        _ => return Err(format!("no recorder writes .{extension}").into()),
    }
    Ok(())
}

pub fn load_as<B: Backend, R: Record<B>, S: PrecisionSettings>(path: &Path) -> Outcome<R> {
    let FileName { base, extension, .. } = FileName::of(path)?;
    let device = &Default::default();
    Ok(match extension {
        "mpk" => NamedMpkFileRecorder::<S>::new().load(base, device)?,
        "mpk.gz" => NamedMpkGzFileRecorder::<S>::new().load(base, device)?,
        "bin" => BinFileRecorder::<S>::new().load(base, device)?,
        "bin.gz" => BinGzFileRecorder::<S>::new().load(base, device)?,
        "json" => PrettyJsonFileRecorder::<S>::new().load(base, device)?,
        "json.gz" => JsonGzFileRecorder::<S>::new().load(base, device)?,
        "memory.mpk" => NamedMpkBytesRecorder::<S>::new().load(fs::read(path)?, device)?,
        "memory.bin" => BinBytesRecorder::<S>::new().load(fs::read(path)?, device)?,
        _ => return Err(format!("no recorder reads .{extension}").into()),
    })
}
