#include "core/formats/loaded_code/imports.h"

#include "core/base/text.h"

#include <algorithm>

namespace ember {
namespace {

/// Names are matched in full. A prefix would not do, as any module gives access to those that it imports.
struct Module {
    std::string_view name;
    std::string_view members;
};

constexpr std::string_view storagesAndTensors =
    "DoubleStorage FloatStorage HalfStorage BFloat16Storage LongStorage IntStorage ShortStorage CharStorage "
    "ByteStorage BoolStorage ComplexFloatStorage ComplexDoubleStorage DoubleTensor FloatTensor HalfTensor "
    "BFloat16Tensor LongTensor IntTensor ShortTensor CharTensor ByteTensor BoolTensor";

/// What PyTorch's loader takes with weights_only=True.
constexpr Module allowed[] = {
    {"_codecs", "encode"},
    {"builtins", "bytearray complex set"},
    {"collections", "Counter OrderedDict"},
    {"torch", "Size Tensor device"},
    {"torch", storagesAndTensors},
    {"torch.cuda", storagesAndTensors},
    {"torch.sparse", storagesAndTensors},
    {"torch.cuda.sparse", storagesAndTensors},
    {"torch", "bcomplex32 float8_e5m3fnu"},
    {"torch", "QInt8Storage QUInt8Storage QInt32Storage QUInt4x2Storage QUInt2x4Storage"},
    {"torch",
     "float64 float32 float16 bfloat16 complex32 complex64 complex128 bool int8 int16 int32 int64 uint8 uint16 "
     "uint32 uint64 qint8 quint8 qint32 quint4x2 quint2x4 float8_e4m3fn float8_e4m3fnuz float8_e5m2 "
     "float8_e5m2fnuz float8_e8m0fnu float4_e2m1fn_x2 bits8 bits16 bits1x8 bits2x4 bits4x2 int1 int2 int3 int4 "
     "int5 int6 int7 uint1 uint2 uint3 uint4 uint5 uint6 uint7"},
    {"torch", "per_tensor_affine per_tensor_symmetric per_channel_affine per_channel_symmetric "
              "per_channel_affine_float_qparams"},
    {"torch._tensor", "_rebuild_from_type_v2"},
    {"torch._utils", "_rebuild_tensor _rebuild_tensor_v2 _rebuild_tensor_v3 _rebuild_parameter "
                     "_rebuild_parameter_with_state _rebuild_qtensor _rebuild_sparse_tensor "
                     "_rebuild_meta_tensor_no_storage _rebuild_wrapper_subclass _rebuild_device_tensor_from_numpy "
                     "_rebuild_device_tensor_from_cpu_tensor"},
    {"torch.nn.parameter", "Parameter"},
    {"torch.serialization", "_get_layout"},
    {"torch.storage", "TypedStorage UntypedStorage"},
};

constexpr std::string_view checkpointRecords =
    "Metadata MetadataIndex StorageMeta TensorProperties TensorStorageMetadata BytesStorageMetadata "
    "ChunkStorageMetadata _MEM_FORMAT_ENCODING";

constexpr Module plainData[] = {
    {"argparse", "Namespace"},
    {"builtins", "bool bytes dict float frozenset int list long object range slice str tuple unicode xrange"},
    {"collections", "defaultdict deque"},
    {"copyreg", "_reconstructor"},
    {"datetime", "date datetime time timedelta timezone"},
    {"decimal", "Decimal"},
    {"fractions", "Fraction"},
    {"numpy", "dtype ndarray"},
    {"numpy.core.multiarray", "_reconstruct scalar"},
    {"numpy._core.multiarray", "_reconstruct scalar"},
    {"numpy.core.numeric", "_frombuffer"},
    {"numpy._core.numeric", "_frombuffer"},
    {"pathlib", "PosixPath PurePosixPath PureWindowsPath WindowsPath"},
    {"pathlib._local", "PosixPath PurePosixPath PureWindowsPath WindowsPath"},
    {"torch.distributed.checkpoint.filesystem", "_StorageInfo"},
    {"torch.distributed.checkpoint.metadata", checkpointRecords},
    {"torch.jit._pickle", "build_boollist build_doublelist build_intlist build_tensorlist restore_type_tag"},
    {"torch.storage", "_load_from_bytes"},  // whose bytes are looked through too
    {"torch.torch_version", "TorchVersion"},
    {"types", "SimpleNamespace"},
    {"uuid", "UUID"},
};

constexpr std::string_view systemModules =
    "os posix nt sys subprocess _posixsubprocess commands pty shutil socket _socket ssl http httplib urllib urllib2 "
    "requests aiohttp ftplib smtplib webbrowser runpy importlib _frozen_importlib imp pkgutil pydoc code codeop pdb "
    "bdb "
    "timeit trace profile cProfile ctypes _ctypes multiprocessing asyncio pip venv ensurepip pickle _pickle cPickle "
    "marshal";

constexpr Module systemCalls[] = {
    {"builtins", "eval exec execfile compile open file apply breakpoint input globals locals vars"},
    {"_io", "open FileIO"},
    {"io", "open FileIO"},
    {"numpy", "load"},
    {"torch", "load"},
    {"torch.serialization", "load"},
    {"torch.hub", "load download_url_to_file load_state_dict_from_url"},
};

bool isAmong(std::string_view name, std::span<const Module> modules) {
    const std::size_t dot = name.rfind('.');
    std::string_view module = name.substr(0, dot);
    // Protocols up to 2 spell these as Python 2 did.
    module = module == "__builtin__" ? "builtins" : module == "copy_reg" ? "copyreg" : module;
    return std::ranges::any_of(modules, [&](const Module& known) {
        return known.name == module && std::ranges::count(split(known.members, ' '), name.substr(dot + 1)) > 0;
    });
}

bool reachesSystem(std::string_view name) {
    const std::vector<std::string_view> steps = split(name, '.');
    const auto leadsOut = [](std::string_view step) {
        return isInWordList(step, "os sys subprocess __globals__ __builtins__ __import__ __subclasses__ __code__");
    };
    return isInWordList(steps.front(), systemModules) || std::ranges::any_of(steps, leadsOut) ||
           isAmong(name, systemCalls);
}

}  // namespace

CodeUse::Risk riskOfImport(std::string_view name) {
    using enum CodeUse::Risk;
    return isAmong(name, allowed) ? Allowed : isAmong(name, plainData) ? Data : reachesSystem(name) ? System : Code;
}

}  // namespace ember
