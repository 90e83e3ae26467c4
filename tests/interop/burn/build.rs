//! Lets one source tree serve every Burn release: sets `cfg(since_0_N)`, and respells what no `cfg` can reach.

use std::{env, fs, path::Path};

type Respellings = &'static [(&'static str, &'static str)];

/// Burn 0.13 cannot hold an array of modules. A tuple is stored in the same way.
const WITHOUT_MODULE_ARRAYS: Respellings = &[("[Linear<B>; 2]", "(Linear<B>, Linear<B>)")];

/// The sample's model is written for a recent Burn, whose BatchNorm does not name its number of dimensions.
const WITH_NORM_DIMENSIONS: Respellings = &[(
    "use burn::nn::{BatchNorm, BatchNormConfig, Dropout,",
    "use super::BatchNorm;\nuse burn::nn::{BatchNormConfig, Dropout,",
)];

/// Burn 0.22 has no backend type parameter.
const WITHOUT_BACKEND: Respellings =
    &[("<B: Backend, ", "<"), ("<B: Backend>", ""), ("::<B>", ""), ("<B, ", "<"), ("<B>", "")];

fn main() {
    let name = env::var("CARGO_PKG_NAME").unwrap();
    let minor: u32 = name.rsplit('-').next().unwrap().parse().expect("a name like burn-judge-0-21");
    for release in 14..=22 {
        println!("cargo:rustc-check-cfg=cfg(since_0_{release})");
        if release <= minor {
            println!("cargo:rustc-cfg=since_0_{release}");
        }
    }
    println!("cargo:rustc-env=BURN_MINOR={minor}");
    println!("cargo:rerun-if-changed=../../src");
    let respellings = match minor {
        ..=13 => [WITHOUT_MODULE_ARRAYS, WITH_NORM_DIMENSIONS].concat(),
        14..=18 => WITH_NORM_DIMENSIONS.to_vec(),
        22.. => WITHOUT_BACKEND.to_vec(),
        _ => Vec::new(),
    };
    copy(Path::new("../../src"), Path::new(&env::var("OUT_DIR").unwrap()), &respellings);
}

fn copy(from: &Path, to: &Path, respellings: &[(&str, &str)]) {
    if from.is_dir() {
        fs::create_dir_all(to).unwrap();
        for entry in fs::read_dir(from).unwrap() {
            let name = entry.unwrap().file_name();
            copy(&from.join(&name), &to.join(&name), respellings);
        }
    } else {
        let source = fs::read_to_string(from).unwrap();
        fs::write(to, respellings.iter().fold(source, |text, (old, new)| text.replace(old, new))).unwrap();
    }
}
