//! Trains the sample model, and saves the run in the folder layout of Burn's Learner.
//!
//! usage: train-sample DATASET_FOLDER OUTPUT_FOLDER

#[path = "models/fashion.rs"]
mod fashion;

use burn::backend::{Autodiff, Flex};
use burn::module::AutodiffModule;
use burn::nn::loss::CrossEntropyLossConfig;
use burn::optim::{AdamConfig, GradientsParams, Optimizer};
use burn::prelude::*;
use burn::record::{DefaultRecorder, Recorder};
use fashion::{FashionCnn, HEIGHT, WIDTH};
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

type Training = Autodiff<Flex>;
type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

const EPOCHS: usize = 6;
/// Each epoch takes the next slice of the 60,000 training images.
const IMAGES_PER_EPOCH: usize = 6_000;
const TRAIN_BATCH: usize = 50;
const VALID_BATCH: usize = 250;
const VALID_IMAGES: usize = 2_000;
const PIXELS: usize = HEIGHT * WIDTH;

struct Dataset {
    pixels: Vec<u8>,
    labels: Vec<u8>,
}

impl Dataset {
    fn read(folder: &Path, split: &str) -> Outcome<Self> {
        let payload = |name: &str, header_size: usize| -> Outcome<Vec<u8>> {
            let mut bytes = Vec::new();
            let file = File::open(folder.join(format!("{split}-{name}-ubyte.gz")))?;
            flate2::read::GzDecoder::new(file).read_to_end(&mut bytes)?;
            Ok(bytes.split_off(header_size))
        };
        Ok(Self { pixels: payload("images-idx3", 16)?, labels: payload("labels-idx1", 8)? })
    }

    fn batch<B: Backend>(&self, start: usize, size: usize) -> (Tensor<B, 4>, Tensor<B, 1, Int>) {
        let device = Default::default();
        let pixels: Vec<f32> = self.pixels[start * PIXELS..][..size * PIXELS].iter().map(|&p| p.into()).collect();
        let labels: Vec<i32> = self.labels[start..][..size].iter().map(|&label| label.into()).collect();
        let images = Tensor::from_data(TensorData::new(pixels, [size, 1, HEIGHT, WIDTH]), &device);
        (images / 255.0, Tensor::from_ints(labels.as_slice(), &device))
    }
}

#[derive(Default)]
struct Metrics {
    loss_log: String,
    accuracy_log: String,
    correct: usize,
    seen: usize,
}

impl Metrics {
    /// Runs a batch, logs it and returns its loss.
    fn run<B: Backend>(&mut self, model: &FashionCnn<B>, batch: (Tensor<B, 4>, Tensor<B, 1, Int>)) -> Tensor<B, 1> {
        let (images, labels) = batch;
        let [size] = labels.dims();
        let logits = model.forward(images);
        let loss = CrossEntropyLossConfig::new().init(&logits.device()).forward(logits.clone(), labels.clone());
        let correct = logits.argmax(1).reshape([size]).equal(labels).int().sum().into_scalar().to_usize();
        writeln!(self.loss_log, "{},{size}", loss.clone().into_scalar().to_f32()).unwrap();
        writeln!(self.accuracy_log, "{},{size}", 100.0 * correct as f64 / size as f64).unwrap();
        self.correct += correct;
        self.seen += size;
        loss
    }

    fn save(&self, run: &Path, split: &str, epoch: usize) -> Outcome<()> {
        println!("epoch {epoch}, {split}: {} of {} right", self.correct, self.seen);
        let folder = run.join(split).join(format!("epoch-{epoch}"));
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("Loss.log"), &self.loss_log)?;
        Ok(fs::write(folder.join("Accuracy.log"), &self.accuracy_log)?)
    }
}

fn main() -> Outcome<()> {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [dataset, run] = arguments.as_slice() else {
        return Err("usage: train-sample DATASET_FOLDER OUTPUT_FOLDER".into());
    };
    let (train, test) = (Dataset::read(dataset, "train")?, Dataset::read(dataset, "t10k")?);
    let device = Default::default();
    Training::seed(&device, 1);
    let mut model = FashionCnn::<Training>::new(&device);
    let mut optimizer = AdamConfig::new().init();
    let recorder = DefaultRecorder::new();

    for epoch in 1..=EPOCHS {
        let learning_rate = 4e-3 * 0.7_f64.powi(epoch as i32 - 1);
        let first = (epoch - 1) * IMAGES_PER_EPOCH % train.labels.len();
        let mut metrics = Metrics::default();
        for start in (first..first + IMAGES_PER_EPOCH).step_by(TRAIN_BATCH) {
            let loss = metrics.run(&model, train.batch(start, TRAIN_BATCH));
            let gradients = GradientsParams::from_grads(loss.backward(), &model);
            model = optimizer.step(learning_rate, model, gradients);
        }
        metrics.save(run, "train", epoch)?;

        let frozen = model.valid();
        let mut metrics = Metrics::default();
        for start in (0..VALID_IMAGES).step_by(VALID_BATCH) {
            metrics.run(&frozen, test.batch(start, VALID_BATCH));
        }
        metrics.save(run, "valid", epoch)?;
        frozen.save_file(run.join(format!("checkpoint/model-{epoch}")), &recorder)?;
    }
    recorder.record(optimizer.to_record(), run.join(format!("checkpoint/optim-{EPOCHS}")))?;
    Ok(model.valid().save_file(run.join("model"), &recorder)?)
}
