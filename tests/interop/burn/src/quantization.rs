//! A model under each quantisation scheme that the release's CPU backend has.

use crate::backend::Cpu as B;
use burn::module::{Module, Quantizer};
use burn::tensor::quantization::*;

pub fn variants<M: Module<B>>(model: &M) -> impl Iterator<Item = (&'static str, M)> + '_ {
    schemes().into_iter().map(|(name, scheme)| (name, model.clone().quantize_weights(&mut quantizer(scheme))))
}

#[cfg(not(since_0_17))]
fn quantizer(scheme: QuantizationScheme) -> Quantizer<MinMaxCalibration> {
    Quantizer { calibration: MinMaxCalibration {}, scheme }
}

#[cfg(since_0_17)]
fn quantizer(scheme: QuantScheme) -> Quantizer {
    #[cfg(not(since_0_22))]
    return Quantizer { calibration: Calibration::MinMax, scheme };
    #[cfg(since_0_22)]
    return Quantizer::new(Calibration::MinMax, scheme);
}

#[cfg(not(since_0_17))]
fn schemes() -> Vec<(&'static str, QuantizationScheme)> {
    vec![
        ("q8", QuantizationScheme::PerTensorSymmetric(QuantizationType::QInt8)),
        ("q8affine", QuantizationScheme::PerTensorAffine(QuantizationType::QInt8)),
    ]
}

#[cfg(all(since_0_17, not(since_0_19)))]
fn schemes() -> Vec<(&'static str, QuantScheme)> {
    vec![("q8", QuantScheme::default())]
}

#[cfg(since_0_19)]
fn schemes() -> Vec<(&'static str, QuantScheme)> {
    let q8 = QuantScheme::default().with_value(QuantValue::Q8S).with_store(QuantStore::Native);
    #[cfg(not(since_0_22))]
    let blocks = q8.with_level(QuantLevel::block([2]));
    #[cfg(since_0_22)]
    let blocks = q8.per_block([2], ScaleDtype::F32);
    let mut all = vec![("q8", q8), ("q8block", blocks)];
    if cfg!(since_0_21) {
        all.extend([("q4", q8.with_value(QuantValue::Q4S)), ("q4block", blocks.with_value(QuantValue::Q4S))]);
    }
    #[cfg(since_0_22)]
    all.extend([
        ("q8f16scale", q8.per_block([2], ScaleDtype::F16)),
        ("q8twolevel", q8.per_block([2], ScaleDtype::UE4M3).per_tensor(ScaleDtype::F32)),
    ]);
    all
}
