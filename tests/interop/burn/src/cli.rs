mod backend;
mod file_name;
mod forward;
mod models;
mod module_files;
mod optimizers;
mod params;
#[cfg(since_0_21)]
mod ports;
#[cfg(since_0_14)]
mod quantization;
#[cfg(not(since_0_22))]
mod recorders;
mod schedulers;
#[cfg(not(since_0_22))]
mod state;
mod summary;
mod write;

use backend::Cpu as B;
use models::{
    fashion::FashionCnn, layers::Layers, mlp::Mlp, mnist::MnistCnn, operations::Operations, quirks::Quirks, tree::Tree,
    zoo::Zoo,
};
use serde_json::{json, Value};
use std::{panic, path::Path, process::ExitCode};

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "usage: write DIR [SEED] | forward zoo|tree|mlp|mnist|fashion FILE... | \
                     resume (MODEL OPTIMIZER)... | schedule KIND FILE... | state FILE... | \
                     seeded MODEL FILE... | port MODEL save|load|run FILE...";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match run(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::from(2)
        }
    }
}

fn run(arguments: &[&str]) -> Outcome<()> {
    match arguments {
        ["write", folder] => write::write_all(Path::new(folder), env!("BURN_MINOR").parse()?)?,
        ["write", folder, seed] => write::write_all(Path::new(folder), seed.parse()?)?,
        ["forward", model, files @ ..] => {
            let judge = match *model {
                "zoo" => forward::judge::<Zoo<B>>,
                "tree" => forward::judge::<Tree<B>>,
                "mlp" => forward::judge::<Mlp<B>>,
                "mnist" => forward::judge::<MnistCnn<B>>,
                "fashion" => forward::judge::<FashionCnn<B>>,
                _ => return Err(USAGE.into()),
            };
            files.iter().for_each(|file| report(|| judge(Path::new(file))));
        }
        ["seeded", model, files @ ..] => {
            let judge = match *model {
                "fashion" => forward::save_and_judge::<FashionCnn<B>>,
                "layers" => forward::save_and_judge::<Layers<B>>,
                "mlp" => forward::save_and_judge::<Mlp<B>>,
                "mnist" => forward::save_and_judge::<MnistCnn<B>>,
                "operations" => forward::save_and_judge::<Operations<B>>,
                "quirks" => forward::save_and_judge::<Quirks<B>>,
                "tree" => forward::save_and_judge::<Tree<B>>,
                "zoo" => forward::save_and_judge::<Zoo<B>>,
                _ => return Err(USAGE.into()),
            };
            files.iter().for_each(|file| report(|| judge(Path::new(file))));
        }
        #[cfg(since_0_21)]
        ["port", model, action @ ("save" | "load" | "run"), files @ ..] => ports::run(model, action, files)?,
        ["resume", files @ ..] if files.len() % 2 == 0 => {
            files.chunks(2).for_each(|pair| report(|| optimizers::resume(Path::new(pair[0]), Path::new(pair[1]))));
        }
        ["schedule", kind, files @ ..] => {
            files.iter().for_each(|file| report(|| schedulers::resume(kind, Path::new(file))));
        }
        #[cfg(not(since_0_22))]
        ["state", files @ ..] => files.iter().for_each(|file| report(|| state::describe(Path::new(file)))),
        _ => return Err(USAGE.into()),
    }
    Ok(())
}

/// Prints one line of JSON. Burn refuses many files by panicking, which must not end the batch.
fn report(job: impl FnOnce() -> Outcome<Value>) {
    let line = match panic::catch_unwind(panic::AssertUnwindSafe(job)) {
        Ok(Ok(result)) => result,
        Ok(Err(error)) => json!({ "error": error.to_string() }),
        Err(payload) => {
            let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
            json!({ "error": format!("panic: {}", message.unwrap_or_default()) })
        }
    };
    println!("{line}");
}
