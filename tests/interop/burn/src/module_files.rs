//! Saves and loads a module with the recorder or store that its file name asks for.

use crate::{file_name::FileName, summary, Outcome};
use burn::prelude::*;
use serde_json::Value;
use std::path::Path;

/// The format from which a release reads back what it wrote, to describe it.
pub const NATIVE_EXTENSION: &str = if cfg!(since_0_22) { "bpk" } else { "mpk" };

/// Every extension that this release can write a module to.
pub fn extensions(precision: &str) -> Vec<&'static str> {
    let mut all = Vec::new();
    #[cfg(not(since_0_22))]
    all.extend(crate::recorders::EXTENSIONS);
    // A store saves tensors as they are, and the backend of 0.20 cannot hold f16.
    if cfg!(since_0_21) || (cfg!(since_0_20) && precision != "half") {
        all.extend(["bpk", "safetensors"]);
    }
    if cfg!(since_0_22) {
        all.push("store.bpk");
    }
    all
}

pub fn save<B: Backend, M: Module<B>>(module: &M, path: &Path) -> Outcome<()> {
    match FileName::of(path)?.extension {
        #[cfg(since_0_20)]
        "bpk" | "store.bpk" | "safetensors" => stores::save(module, path),
        #[cfg(not(since_0_22))]
        _ => crate::recorders::save(module.clone().into_record(), path),
        #[cfg(since_0_22)]
        other => Err(format!("no store writes .{other}").into()),
    }
}

pub fn load<B: Backend, M: Module<B>>(module: M, path: &Path) -> Outcome<M> {
    match FileName::of(path)?.extension {
        #[cfg(since_0_20)]
        "bpk" | "store.bpk" | "safetensors" => stores::load(module, path),
        #[cfg(not(since_0_22))]
        _ => Ok(module.load_record(crate::recorders::load(path)?)),
        #[cfg(since_0_22)]
        other => Err(format!("no store reads .{other}").into()),
    }
}

pub fn describe<B: Backend, M: Module<B>>(module: M) -> Outcome<Value> {
    #[cfg(not(since_0_22))]
    return summary::of_record(module.into_record());
    #[cfg(since_0_22)]
    return summary::of_burnpack(module.into_record().into_bytes()?);
}

#[cfg(since_0_20)]
mod stores {
    use super::*;
    use crate::params;
    use burn::tensor::DType;
    use burn_store::{BurnpackStore, ModuleSnapshot, SafetensorsStore};

    pub fn save<B: Backend, M: Module<B>>(module: &M, path: &Path) -> Outcome<()> {
        let name = FileName::of(path)?;
        let module = match name.precision {
            "half" => params::cast(module.clone(), DType::F16),
            "double" => params::cast(module.clone(), DType::F64),
            _ => module.clone(),
        };
        match name.extension {
            "safetensors" => module.save_into(&mut SafetensorsStore::from_file(path).overwrite(true))?,
            #[cfg(since_0_22)]
            "bpk" => module.save_file(path)?,
            _ => module.save_into(&mut BurnpackStore::from_file(path).overwrite(true))?,
        }
        Ok(())
    }

    pub fn load<B: Backend, M: Module<B>>(mut module: M, path: &Path) -> Outcome<M> {
        let applied = match FileName::of(path)?.extension {
            "safetensors" => module.load_from(&mut SafetensorsStore::from_file(path))?,
            #[cfg(since_0_22)]
            "bpk" => return Ok(module.try_load_file(path)?),
            _ => module.load_from(&mut BurnpackStore::from_file(path))?,
        };
        if applied.errors.is_empty() && applied.missing.is_empty() && applied.unused.is_empty() {
            Ok(module)
        } else {
            Err(format!("errors {:?}, missing {:?}, unused {:?}", applied.errors, applied.missing, applied.unused)
                .into())
        }
    }
}
