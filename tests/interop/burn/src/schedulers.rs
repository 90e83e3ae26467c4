//! Saves learning-rate schedulers part of the way through, and resumes them.

use crate::write::Output;
use crate::{summary, Outcome};
use burn::lr_scheduler::{cosine::*, exponential::*, linear::*, noam::*};
use serde_json::{json, Value};
use std::path::Path;

const KINDS: [&str; 4] = ["noam", "linear", "exponential", "cosine"];
const STEPS_BEFORE_SAVING: usize = 5;

trait Schedule {
    fn next_rate(&mut self) -> f64;
    fn save(&self, path: &Path) -> Outcome<()>;
    fn load(self: Box<Self>, path: &Path) -> Outcome<Box<dyn Schedule>>;
    fn describe(&self) -> Outcome<Value>;
}

#[cfg(not(since_0_22))]
mod recorded {
    use super::*;
    use crate::{backend::Cpu, recorders};
    use burn::lr_scheduler::LrScheduler;
    use burn::record::FullPrecisionSettings as Full;

    pub use recorders::EXTENSIONS;

    macro_rules! impl_schedule {
        ($bound:path, $($backend:ty)?) => {
            impl<S: $bound + 'static> Schedule for S {
                fn next_rate(&mut self) -> f64 {
                    self.step()
                }

                fn save(&self, path: &Path) -> Outcome<()> {
                    recorders::save_as::<Cpu, _, Full>(self.to_record::<$($backend)?>(), path)
                }

                fn load(self: Box<Self>, path: &Path) -> Outcome<Box<dyn Schedule>> {
                    Ok(Box::new(self.load_record::<$($backend)?>(recorders::load_as::<Cpu, _, Full>(path)?)))
                }

                fn describe(&self) -> Outcome<Value> {
                    summary::of_record::<Cpu, _>(self.to_record::<$($backend)?>())
                }
            }
        };
    }

    // The backend parameter moved from the trait to its methods.
    #[cfg(not(since_0_15))]
    impl_schedule!(LrScheduler<Cpu>,);
    #[cfg(since_0_15)]
    impl_schedule!(LrScheduler, Cpu);
}

#[cfg(since_0_22)]
mod recorded {
    use super::*;
    use burn::lr_scheduler::{module_lr_scheduler::ModuleLrScheduler, LrSchedulerRecord};

    pub const EXTENSIONS: [&str; 1] = ["bpk"];

    impl Schedule for ModuleLrScheduler {
        fn next_rate(&mut self) -> f64 {
            self.step().base()
        }

        fn save(&self, path: &Path) -> Outcome<()> {
            Ok(self.to_record().save(path)?)
        }

        fn load(self: Box<Self>, path: &Path) -> Outcome<Box<dyn Schedule>> {
            Ok(Box::new(self.load_record(LrSchedulerRecord::load(path)?)))
        }

        fn describe(&self) -> Outcome<Value> {
            summary::of_burnpack(self.to_record().into_bytes()?)
        }
    }
}

fn create(kind: &str) -> Outcome<Box<dyn Schedule>> {
    macro_rules! init {
        ($config:expr) => {{
            let scheduler = $config.init();
            #[cfg(since_0_16)]
            let scheduler = scheduler?;
            Ok(Box::new(scheduler))
        }};
    }
    match kind {
        "noam" => init!(NoamLrSchedulerConfig::new(0.5).with_warmup_steps(10)),
        "linear" => init!(LinearLrSchedulerConfig::new(0.5, 0.1, 20)),
        "exponential" => init!(ExponentialLrSchedulerConfig::new(0.5, 0.9)),
        "cosine" => init!(CosineAnnealingLrSchedulerConfig::new(0.5, 20)),
        _ => Err(format!("the schedulers are {KINDS:?}").into()),
    }
}

pub fn write(output: &mut Output) -> Outcome<()> {
    for kind in KINDS {
        let mut scheduler = create(kind)?;
        for _ in 0..STEPS_BEFORE_SAVING {
            scheduler.next_rate();
        }
        let stem = format!("{kind}-full");
        output.write(&stem, &recorded::EXTENSIONS, |path| scheduler.save(path))?;
        output.expect(&stem, scheduler.describe()?);
    }
    Ok(())
}

pub fn resume(kind: &str, path: &Path) -> Outcome<Value> {
    let mut scheduler = create(kind)?.load(path)?;
    Ok(json!({ "rates": [scheduler.next_rate(), scheduler.next_rate(), scheduler.next_rate()] }))
}
