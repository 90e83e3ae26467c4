//! Writes every record in every format of this release, with an `expected.json` that describes them.

use crate::backend::Cpu as B;
use crate::file_name::PRECISIONS;
use crate::forward::Subject;
use crate::models::{mlp::Mlp, tree::Tree, zoo::Zoo};
use crate::{module_files, optimizers, params, schedulers, Outcome};
use burn::module::*;
use serde_json::{Map, Value};
use std::fs;
use std::path::{Path, PathBuf};

pub struct Output {
    folder: PathBuf,
    expected: Map<String, Value>,
}

impl Output {
    /// Saves one record under several extensions, and returns the file to read it back from.
    pub fn write(&self, stem: &str, extensions: &[&str], save: impl Fn(&Path) -> Outcome<()>) -> Outcome<PathBuf> {
        let path = |extension: &str| self.folder.join(format!("{stem}.{extension}"));
        extensions.iter().try_for_each(|extension| save(&path(extension)))?;
        Ok(path(module_files::NATIVE_EXTENSION))
    }

    pub fn expect(&mut self, stem: &str, summary: Value) {
        self.expected.insert(stem.into(), summary);
    }

    fn write_module<M: Subject>(&mut self, stem: &str, extensions: &[&str], module: &M) -> Outcome<()> {
        let native = self.write(stem, extensions, |path| module_files::save(module, path))?;
        let read_back = module_files::load(M::build(&Default::default()), &native)?;
        self.expect(stem, module_files::describe(read_back)?);
        Ok(())
    }

    fn write_each_precision<M: Subject>(&mut self, name: &str, module: &M) -> Outcome<()> {
        PRECISIONS.into_iter().try_for_each(|precision| {
            self.write_module(&format!("{name}-{precision}"), &module_files::extensions(precision), module)
        })
    }
}

pub fn write_all(folder: &Path, seed: u64) -> Outcome<()> {
    fs::create_dir_all(folder)?;
    let mut output = Output { folder: folder.into(), expected: Map::new() };
    let device = Default::default();
    output.write_each_precision("zoo", &params::scramble(Zoo::<B>::new(&device), seed))?;
    let tree = params::scramble(Tree::<B>::new(&device), seed);
    output.write_each_precision("tree", &tree)?;
    let mlp: Mlp<B> = optimizers::write(&mut output, seed)?.valid();
    output.write_each_precision("mlp", &mlp)?;
    schedulers::write(&mut output)?;

    #[cfg(since_0_14)]
    write_quantized(&mut output, &mlp, &tree)?;

    #[cfg(not(since_0_22))]
    {
        use crate::{recorders, state};
        let record = state::example();
        for precision in PRECISIONS {
            let stem = format!("state-{precision}");
            let native = output.write(&stem, &recorders::EXTENSIONS, |path| recorders::save(record.clone(), path))?;
            output.expect(&stem, state::describe(&native)?);
        }
    }
    Ok(fs::write(folder.join("expected.json"), serde_json::to_string(&output.expected)?)?)
}

#[cfg(since_0_14)]
fn write_quantized(output: &mut Output, mlp: &Mlp<B>, tree: &Tree<B>) -> Outcome<()> {
    use crate::quantization::variants;

    let mut extensions = module_files::extensions("full");
    extensions.retain(|&extension| extension != "safetensors");
    // Before 0.22 the store refuses 4-bit values, and element counts (the tree's) that are no multiple of four.
    let mut without_old_burnpack = extensions.clone();
    without_old_burnpack.retain(|&extension| cfg!(since_0_22) || extension != "bpk");
    for (scheme, quantized) in variants(mlp) {
        let extensions = if scheme.starts_with("q4") { &without_old_burnpack } else { &extensions };
        output.write_module(&format!("mlp_{scheme}-full"), extensions, &quantized)?;
    }
    let (scheme, quantized) = variants(tree).next().ok_or("no quantisation scheme")?;
    output.write_module(&format!("tree_{scheme}-full"), &without_old_burnpack, &quantized)
}
