#include "core/runtime/kernels/toolkit.h"

#include <cmath>
#include <complex>
#include <numbers>

namespace ember::runtime {
namespace {

using Complex = std::complex<double>;
constexpr double fullTurn = 2 * std::numbers::pi;

/// A Fourier transform of any length, which is split by its prime factors.
class Fourier {
public:
    Fourier(Index length, bool inverse, Progress& progress) : m_roots(length), m_progress(progress) {
        for (Index index = 0; index < length; ++index)
            m_roots[index] = std::polar(1.0, (inverse ? fullTurn : -fullTurn) * static_cast<double>(index) /
                                                 static_cast<double>(length));
    }

    /// Transforms every `stride`th sample. The scratch is as long as the target.
    void transform(const Complex* source, Complex* target, Complex* scratch, Index stride = 1) const {
        const Index length = std::ssize(m_roots) / stride;
        if (length == 1) {
            *target = *source;
            return;
        }
        Index parts = 2;
        while (length % parts != 0)
            ++parts;
        const Index each = length / parts;
        for (Index part = 0; part < parts; ++part)
            transform(source + part * stride, scratch + part * each, target + part * each, stride * parts);
        for (Index bin = 0; bin < length; ++bin) {
            if (bin % 1024 == 1023)
                m_progress.checkCancelled();
            Complex sum = scratch[bin % each];
            for (Index part = 1; part < parts; ++part)
                sum += scratch[part * each + bin % each] * m_roots[part * bin % length * stride];
            target[bin] = sum;
        }
    }

private:
    std::vector<Complex> m_roots;
    Progress& m_progress;
};

/// Transforms [rows, samples, 1 or 2] into [rows, bins, `parts`]. Rows are cut or padded to `length`; with one part in
/// the result they are half of a spectrum.
Array transformedRows(Call& call, const Array& rows, Index length, bool inverse, Index bins, Index parts) {
    require(length > 0 && (rows.dims[2] == 1 || rows.dims[2] == 2),
            "it needs a positive length, and a last axis of 1 or 2");
    const Array source = call.converted(rows, DType::F64);
    Array result = call.make(DType::F64, {rows.dims[0], bins, parts});
    const Fourier fourier(length, inverse, call.progress());
    const Index given = std::min(rows.dims[1], parts == 1 ? length / 2 + 1 : length);
    call.parallel(rows.dims[0], 64 * length, [&](Index begin, Index end) {
        std::vector<Complex> room(3 * length);
        for (Index row = begin; row < end; ++row) {
            for (Index index = 0; index < given; ++index) {
                const double* sample = source.doubles() + (row * rows.dims[1] + index) * rows.dims[2];
                room[index] = {sample[0], rows.dims[2] == 2 ? sample[1] : 0};
                if (parts == 1 && index > 0)
                    room[length - index] = std::conj(room[index]);
            }
            fourier.transform(room.data(), &room[length], &room[2 * length]);
            for (Index index = 0; index < bins * parts; ++index) {
                const Complex value = room[length + index / parts] / (inverse ? static_cast<double>(length) : 1);
                result.doubles()[row * bins * parts + index] = index % parts == 0 ? value.real() : value.imag();
            }
        }
    });
    return result;
}

void fourierTransform(Call& call) {
    const Dims& in = call.dims(0);
    const Dims& out = call.outputDims();
    const std::size_t axis =
        resolveAxis(call.integer(2, call.attributes().integer("axis", call.opset() < 20 ? 1 : -2)), in.size());
    require(axis + 1 < in.size(), "the last axis holds the parts of a number, and cannot be transformed");
    const Index outer = volumeOf(in, 0, axis);
    const Index inner = volumeOf(in, axis + 1, in.size() - 1);
    const Array rows = call.moved(call.input(0), axis, in.size() - 2).withDims({outer * inner, in[axis], in.back()});
    const Array result = transformedRows(call, rows, call.integer(1, out.back() == 1 ? out[axis] : in[axis]),
                                         call.attributes().flag("inverse"), out[axis], out.back());
    call.give(call.moved(result.withDims({outer, inner, out[axis], out.back()}), 2, 1));
}

/// A real signal's bins at zero and at half the rate are real, and a negative one has the phase +π. PyTorch exports
/// atan2 in a form that gives −π unless the imaginary part is above zero, so it gets one far below f32's rounding.
void liftOntoPrincipalBranch(const Array& spectra, Index length) {
    for (Index row = 0; row < spectra.dims[0]; ++row) {
        for (const Index bin : {Index{0}, length % 2 == 0 ? length / 2 : 0}) {
            double* value = spectra.doubles() + (row * spectra.dims[1] + bin) * 2;
            if (value[0] < 0 && std::isfinite(value[0]))
                value[1] = value[0] * -0x1p-40;
        }
    }
}

void shortTimeTransform(Call& call) {
    const Dims& out = call.outputDims();
    const Index samples = call.dims(0)[1];
    const Index parts = volumeOf(call.dims(0), 2);
    const Index length = call.integer(3, call.has(2) ? call.stored(2).count() : samples);
    const Index step = call.integer(1, 1);
    require(step > 0 && length > 0 && length <= samples, "its frames do not fit the signal");
    Array frames = call.gathered(call.as(0, DType::F64), {out[0], out[1], length, parts},
                                 {samples * parts, std::min(step, samples) * parts, parts, 1});
    if (call.has(2))
        frames = combined(call, Binary::Multiply, frames, call.input(2).withDims({length, 1}));
    const Array spectra =
        transformedRows(call, frames.withDims({out[0] * out[1], length, parts}), length, false, out[2], 2);
    if (parts == 1 && call.dtype() != DType::F64)
        liftOntoPrincipalBranch(spectra, length);
    call.give(spectra);
}

void cosineWindow(Call& call, double constant, double first, double second) {
    const Array result = call.make(DType::F64, call.outputDims());
    const auto period = static_cast<double>(result.count() - (call.attributes().flag("periodic", true) ? 0 : 1));
    for (Index index = 0; index < result.dims[0]; ++index) {
        const double angle = fullTurn * static_cast<double>(index) / period;
        result.doubles()[index] = constant - first * std::cos(angle) + second * std::cos(2 * angle);
    }
    call.give(result);
}

void melWeights(Call& call) {
    const Array result = call.zeros(DType::F64, call.outputDims());
    const Index bands = result.dims[1];
    const auto melOf = [&](std::size_t input) { return 2595 * std::log10(1 + call.real(input, 0) / 700); };
    const auto binOf = [&](Index edge) {
        const double mel = std::lerp(melOf(3), melOf(4), static_cast<double>(edge) / static_cast<double>(bands + 2));
        const double bin = std::floor((call.real(1, 0) + 1) * 700 * (std::pow(10, mel / 2595) - 1) / call.real(2, 1));
        require(bin >= 0 && bin <= static_cast<double>(result.dims[0]), "a band lies outside the spectrum");
        return static_cast<Index>(bin);
    };
    for (Index band = 0; band < bands; ++band) {
        const Index low = binOf(band);
        const Index centre = binOf(band + 1);
        const Index high = binOf(band + 2);
        for (Index bin = low; bin <= std::min(high, result.dims[0] - 1); ++bin) {
            const Index foot = bin < centre ? low : high;
            result.doubles()[bin * bands + band] =
                bin == centre ? 1 : static_cast<double>(bin - foot) / static_cast<double>(centre - foot);
        }
    }
    call.give(result);
}

void hammingWindow(Call& call) {
    if (call.opset() < 29)
        return cosineWindow(call, 25.0 / 46, 21.0 / 46, 0);
    cosineWindow(call, call.attributes().real("alpha", 0.54F), call.attributes().real("beta", 0.46F), 0);
}

}  // namespace

Kernels signalKernels() {
    return {{"BlackmanWindow", [](Call& call) { cosineWindow(call, 0.42, 0.5, 0.08); }},
            {"HammingWindow", hammingWindow},
            {"HannWindow", [](Call& call) { cosineWindow(call, 0.5, 0.5, 0); }},
            {"DFT", fourierTransform},
            {"MelWeightMatrix", melWeights},
            {"STFT", shortTimeTransform}};
}

}  // namespace ember::runtime
