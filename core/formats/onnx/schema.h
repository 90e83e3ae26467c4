#pragma once

#include <cstdint>

namespace ember::onnx {

// The numbers that onnx.proto gives to the fields that we use.
// clang-format off
namespace ModelProto {
enum : std::uint32_t { IrVersion = 1, ProducerName = 2, ProducerVersion = 3, Domain = 4, ModelVersion = 5, Doc = 6,
                       Graph = 7, Opset = 8, Metadata = 14, TrainingInfo = 20, Function = 25 };
}
namespace GraphProto {
enum : std::uint32_t { Node = 1, Name = 2, Initializer = 5, Doc = 10, Input = 11, Output = 12, ValueInfo = 13,
                       QuantizationAnnotation = 14, SparseInitializer = 15 };
}
namespace FunctionProto {
enum : std::uint32_t { Name = 1, Input = 4, Output = 5, AttributeName = 6, Node = 7, Doc = 8, Opset = 9, Domain = 10,
                       Attribute = 11, ValueInfo = 12, Overload = 13 };
}
namespace NodeProto {
enum : std::uint32_t { Input = 1, Output = 2, Name = 3, Op = 4, Attribute = 5, Doc = 6, Domain = 7, Overload = 8,
                       Metadata = 9 };
}
namespace AttributeProto {
enum : std::uint32_t { Name = 1, Float = 2, Int = 3, String = 4, Tensor = 5, Graph = 6, Floats = 7, Ints = 8,
                       Strings = 9, Tensors = 10, Graphs = 11, TypeProto = 14, TypeProtos = 15, Type = 20,
                       Reference = 21, SparseTensor = 22, SparseTensors = 23 };
/// The field that holds the content, by the value of Type.
constexpr std::uint32_t contentFields[] = {0, Float, Int, String, Tensor, Graph, Floats, Ints, Strings, Tensors, Graphs,
                                           SparseTensor, SparseTensors, TypeProto, TypeProtos};
}
namespace TensorProto {
enum : std::uint32_t { Dims = 1, DataType = 2, Segment = 3, Floats = 4, Int32s = 5, Strings = 6, Int64s = 7, Name = 8,
                       Raw = 9, Doubles = 10, Uint64s = 11, Doc = 12, External = 13, Location = 14, Metadata = 16 };
}
namespace TrainingProto { enum : std::uint32_t { Initialization = 1, Algorithm = 2, InitialBinding = 3, UpdateBinding = 4 }; }
namespace AnnotationProto { enum : std::uint32_t { Tensor = 1, Parameters = 2 }; }
namespace SparseProto { enum : std::uint32_t { Values = 1, Indices = 2, Dims = 3 }; }
namespace ValueProto { enum : std::uint32_t { Name = 1, Type = 2, Doc = 3 }; }
namespace EntryProto { enum : std::uint32_t { Key = 1, Value = 2 }; }
namespace OpsetProto { enum : std::uint32_t { Domain = 1, Version = 2 }; }
namespace TypeProto {
/// The field of each ValueType::Form.
constexpr std::uint32_t formFields[] = {0, 1, 8, 4, 5, 9, 7};
}
// clang-format on

}  // namespace ember::onnx
