#include "core/api/codegen/generated_test.h"

#include "core/api/samples.h"
#include "core/base/text.h"
#include "core/codegen/rust/layout.h"
#include "core/codegen/rust/names.h"
#include "core/codegen/terms.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::api {
namespace {

using namespace codegen;

constexpr std::string_view reader = R"(
/// Reads little-endian `f64` values from a file of `testdata`.
fn read(name: &str, shape: &[usize]) -> TensorData {
    let bytes = std::fs::read(format!("testdata/{name}.bin")).unwrap();
    let values = bytes
        .chunks_exact(8)
        .map(|value| f64::from_le_bytes(value.try_into().unwrap()));
    TensorData::new(values.collect(), shape.to_vec())
}
)";

constexpr std::string_view comparison = R"(
/// How far a value may be off, as a share of the largest in its tensor.
const TOLERANCE: f64 = {0};

#[track_caller]
fn assert_close(actual: TensorData, expected: TensorData) {{
    assert_eq!(actual.{1}, expected.{1});
    let finite = expected.iter::<f64>().filter(|value| value.is_finite());
    let largest = finite.map(f64::abs).fold(0.01, f64::max);
    let pairs = actual.iter::<f64>().zip(expected.iter::<f64>());
    for (index, (got, wanted)) in pairs.enumerate() {{
        let is_same = got == wanted || (got.is_nan() && wanted.is_nan());
        let is_close = (got - wanted).abs() <= TOLERANCE * largest;
        assert!(is_same || is_close, "value {{index}}: {{got}}, not {{wanted}}");
    }}
}}
)";

class TestWriter {
public:
    TestWriter(const Source& source, const Sample& sample) : m_source(source), m_sample(sample) {}

    CrateTest plan() {
        const Target& target = m_source.target;
        std::string body = fmt::format("\n#[test]\nfn forward_matches_emberscope() {{\n    let device = {};\n",
                                       target.hasBackendParameter() ? "Default::default()" : "Device::flex()");
        body += fmt::format("    let model = Model::<B>::from_file(\"{}\", &device).unwrap();\n",
                            m_source.target.recordName());
        Exprs arguments;
        for (const Port& port : m_source.inputs) {
            const std::string name =
                port.identifier == "model" || port.identifier == "read" || port.identifier == "assert_close"
                    ? port.identifier + "_"
                    : port.identifier;
            const bool isFloat = port.kind == Kind::Float;
            const Expr data = stored("inputs/" + port.identifier, m_sample.inputs.at(port.name));
            body += layOutAssignment("let data", data.method(isFloat ? "convert::<f32>" : "convert::<i64>"), 4) + '\n';
            const Term tensor = created("from_data", {atom("data")}, isFloat ? Kind::Float : Kind::Int, port.rank);
            arguments.push_back(atom(name == "data" ? "data_" : name));
            body += layOutAssignment("let " + arguments.back().text, tensor.as(port.kind).expr, 4) + '\n';
        }
        if (arguments.empty())
            arguments.push_back(device());
        body += '\n' + layOutAssignment("let output", atom("model").method("forward", arguments), 4) + "\n\n";
        for (std::size_t position = 0; position < m_source.outputs.size(); ++position)
            body += check(position) + '\n';

        const bool compares = !std::ranges::all_of(m_source.outputs, &Port::isRandom);
        std::string text = target.hasBackendParameter()
                               ? fmt::format("\ntype B = {};\n{}}}\n", target.isModern() ? "Flex" : "NdArray", body)
                               : withoutBackend(body) + "}\n";
        if (!m_files.empty())
            text += reader;
        if (compares)
            text += fmt::format(comparison, target.precision == Precision::Half ? "2e-2" : "1e-3",
                                target.hasBackendParameter() ? "shape" : "shape()");
        Imports imports;
        for (const std::string_view line : split(text, '\n'))
            imports.scan(line);
        return {"//! Checks a forward pass against what Emberscope's runtime gave for the same input.\n\n" +
                    join(imports.lines(), "\n") + "\n\nuse super::Model;\n" + text,
                std::move(m_files)};
    }

private:
    static Expr shapeOf(const Tensor& tensor) { return integerArray(tensor.rank() == 0 ? Shape{1} : tensor.shape()); }

    Expr stored(const std::string& name, const Tensor& tensor) {
        FileLayout content;
        content.addTensor(cast(tensor, DType::F64));
        m_files.push_back({"testdata/" + name + ".bin", std::move(content)});
        return call("read", {stringLiteral(name), prefix("&", shapeOf(tensor))});
    }

    std::string check(std::size_t position) {
        const Port& port = m_source.outputs[position];
        const Tensor& expected = m_sample.outputs.at(position).tensor;
        Expr actual = atom("output");
        if (m_source.outputs.size() > 1)
            actual = actual.member(m_source.returnsStruct() ? port.identifier : std::to_string(position));
        if (port.isRandom)
            return "    // Its values are random.\n" +
                   layOut("", call("assert_eq!", {actual.method("dims"), shapeOf(expected)}), ";", 4);
        if (port.kind == Kind::Bool)
            actual = actual.method("int");
        return layOutAssignment("let expected", stored("outputs/" + port.identifier, expected), 4) + '\n' +
               layOut("", call("assert_close", {actual.method("into_data"), atom("expected")}), ";", 4);
    }

    const Source& m_source;
    const Sample& m_sample;
    std::vector<PlannedFile> m_files;
};

}  // namespace

CrateTest planTest(const Model& model, const Source& source, const CrateOptions& options, Progress& progress) {
    runtime::Session session(model);
    const Sample sample = sampleOf(model, session, options.inputs, options.sizes, progress);
    return TestWriter(source, sample).plan();
}

}  // namespace ember::api
