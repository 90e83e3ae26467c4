#include "core/formats/hdf5/library.h"

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/platform/child_process.h"
#include "core/base/platform/spill.h"
#include "core/base/platform/system.h"
#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/model/json_tree.h"

#include <fmt/format.h>

#if __has_include(<hdf5/serial/hdf5.h>)
#include <hdf5/serial/hdf5.h>
#else
#include <hdf5.h>
#endif

#include <algorithm>
#include <cmath>
#include <set>

namespace ember::hdf5 {
namespace {

constexpr unsigned patience = 5;
constexpr std::uint64_t slabSize = 16 << 20;
constexpr hssize_t mostAttributeValues = 4096;
constexpr auto libraryVersion = H5_VERS_MAJOR > 1    ? "320"
                                : H5_VERS_MINOR > 12 ? "310"
                                : H5_VERS_MINOR > 10 ? "200"
                                                     : "103";

SharedLibrary& library() {
    static SharedLibrary loaded = [] {
        SharedLibrary debians("hdf5_serial", libraryVersion);
        return debians.isLoaded() ? debians : SharedLibrary("hdf5", libraryVersion);
    }();
    return loaded;
}

template <typename T>
T* symbol(const char* name) {
    T* address = nullptr;
    if (!library().find(name, address))
        fail(ErrorCode::Unsupported, "the library for HDF5 cannot be loaded: " + library().failure(),
             SharedLibrary::remedy("libhdf5-dev"));
    return address;
}

// Two steps, since some names are macros for the version of a function that the header chooses.
#define EMBER_SYMBOL(name) symbol<decltype(name)>(#name)
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is the name that is declared
#define EMBER_LOADED(member, name) decltype(&(name)) member = EMBER_SYMBOL(name)

struct Functions {
    EMBER_LOADED(start, H5open);
    EMBER_LOADED(release, H5Idec_ref);
    EMBER_LOADED(kindOf, H5Iget_type);
    EMBER_LOADED(setErrorPrinter, H5Eset_auto2);
    EMBER_LOADED(allowPlugins, H5PLset_loading_state);
    EMBER_LOADED(forgetLinkClass, H5Lunregister);
    EMBER_LOADED(accessClass, H5P_CLS_FILE_ACCESS_ID_g);
    EMBER_LOADED(doubleType, H5T_NATIVE_DOUBLE_g);
    EMBER_LOADED(integerType, H5T_NATIVE_INT64_g);
    EMBER_LOADED(makeProperties, H5Pcreate);
    EMBER_LOADED(useMemory, H5Pset_fapl_core);
    EMBER_LOADED(setImageCallbacks, H5Pset_file_image_callbacks);
    EMBER_LOADED(setImage, H5Pset_file_image);
    EMBER_LOADED(openFile, H5Fopen);
    EMBER_LOADED(openObject, H5Oopen);
#if H5_VERSION_GE(1, 12, 0)
    EMBER_LOADED(describeObject, H5Oget_info3);
#else
    EMBER_LOADED(describeObject, H5Oget_info2);
#endif
    EMBER_LOADED(forEachLink, H5Literate);
    EMBER_LOADED(forEachAttribute, H5Aiterate2);
    EMBER_LOADED(openAttribute, H5Aopen);
    EMBER_LOADED(typeOfAttribute, H5Aget_type);
    EMBER_LOADED(spaceOfAttribute, H5Aget_space);
    EMBER_LOADED(readAttribute, H5Aread);
    EMBER_LOADED(typeOfDataset, H5Dget_type);
    EMBER_LOADED(spaceOfDataset, H5Dget_space);
    EMBER_LOADED(propertiesOfDataset, H5Dget_create_plist);
    EMBER_LOADED(offsetOfDataset, H5Dget_offset);
    EMBER_LOADED(storedSize, H5Dget_storage_size);
    EMBER_LOADED(readDataset, H5Dread);
    EMBER_LOADED(layoutOf, H5Pget_layout);
    EMBER_LOADED(chunkOf, H5Pget_chunk);
    EMBER_LOADED(externalFiles, H5Pget_external_count);
    EMBER_LOADED(filterCount, H5Pget_nfilters);
    EMBER_LOADED(filterAt, H5Pget_filter2);
    EMBER_LOADED(hasFilter, H5Zfilter_avail);
    EMBER_LOADED(pointsOf, H5Sget_simple_extent_npoints);
    EMBER_LOADED(rankOf, H5Sget_simple_extent_ndims);
    EMBER_LOADED(axesOf, H5Sget_simple_extent_dims);
    EMBER_LOADED(makeSpace, H5Screate_simple);
    EMBER_LOADED(select, H5Sselect_hyperslab);
    EMBER_LOADED(classOf, H5Tget_class);
    EMBER_LOADED(sizeOf, H5Tget_size);
    EMBER_LOADED(orderOf, H5Tget_order);
    EMBER_LOADED(signOf, H5Tget_sign);
    EMBER_LOADED(bitsOf, H5Tget_precision);
    EMBER_LOADED(biasOf, H5Tget_ebias);
    EMBER_LOADED(memberCount, H5Tget_nmembers);
    EMBER_LOADED(memberNamed, H5Tget_member_index);
    EMBER_LOADED(isVariableText, H5Tis_variable_str);
};

#undef EMBER_LOADED
#undef EMBER_SYMBOL

const Functions& h5() {
    static const Functions functions;
    return functions;
}

template <typename Status>
Status checked(Status status, std::string_view what) {
    if (status < 0)
        fail(ErrorCode::Corrupt, fmt::format("{} cannot be read", what));
    return status;
}

class Handle {
public:
    Handle(hid_t id, std::string_view what) : m_id(checked(id, what)) {}
    ~Handle() { h5().release(m_id); }
    Handle(const Handle&) = delete;
    Handle& operator=(const Handle&) = delete;
    hid_t operator*() const { return m_id; }

private:
    hid_t m_id;
};

/// The library takes the mapped bytes for a buffer of its own, and is kept from copying or freeing them.
hid_t openImage(const Bytes& file) {
    h5().start();
    h5().setErrorPrinter(H5E_DEFAULT, nullptr, nullptr);
    checked(h5().allowPlugins(0), "the library's settings");
    checked(h5().forgetLinkClass(H5L_TYPE_EXTERNAL), "the library's settings");
    using Step = H5FD_file_image_op_t;
    void* image = const_cast<std::byte*>(file.data());
    H5FD_file_image_callbacks_t callbacks{
        .image_malloc = [](std::size_t, Step, void* bytes) { return bytes; },
        .image_memcpy = [](void* to, const void*, std::size_t, Step, void*) { return to; },
        .image_realloc = [](void*, std::size_t, Step, void*) -> void* { return nullptr; },
        .image_free = [](void*, Step, void*) { return 0; },
        .udata_copy = [](void* bytes) { return bytes; },
        .udata_free = [](void*) { return 0; },
        .udata = image};
    const Handle access(h5().makeProperties(*h5().accessClass), "the library's settings");
    h5().useMemory(*access, 1 << 16, false);
    h5().setImageCallbacks(*access, &callbacks);
    h5().setImage(*access, image, file.size());
    constexpr unsigned readOnly = 0;
    return h5().openFile("/dev/null/image", readOnly, *access);  // it asks for a name that no file has
}

std::vector<hsize_t> shapeOf(hid_t space) {
    std::vector<hsize_t> shape(checked(h5().rankOf(space), "a shape"));
    h5().axesOf(space, shape.data(), nullptr);
    return shape.empty() && h5().pointsOf(space) == 0 ? std::vector<hsize_t>{0} : shape;
}

std::string listJson(const std::vector<std::string>& elements) {
    return "[" + join(elements, ",") + "]";
}

/// Strings and numbers, which `read(type, buffer)` fetches; null for anything else.
std::string valuesJson(hid_t type, hid_t space, const std::function<herr_t(hid_t, void*)>& read) {
    const hssize_t count = h5().pointsOf(space);
    const H5T_class_t kind = h5().classOf(type);
    if (count < 0 || count > mostAttributeValues)
        return "null";
    std::vector<std::string> values;
    const auto fetch = [&]<typename T>(hid_t as, T /*sample*/, auto spell) {
        std::vector<T> buffer(count + 1);
        checked(read(as, static_cast<void*>(buffer.data())), "an attribute");
        std::transform(buffer.begin(), buffer.end() - 1, std::back_inserter(values), spell);
    };
    if (kind == H5T_INTEGER) {
        fetch(*h5().integerType, std::int64_t{}, [](std::int64_t value) { return std::to_string(value); });
    } else if (kind == H5T_FLOAT) {
        fetch(*h5().doubleType, 0.0,
              [](double value) { return std::isfinite(value) ? formatExact(value) : jsonString(formatExact(value)); });
    } else if (kind == H5T_STRING && h5().isVariableText(type) > 0) {
        fetch(type, static_cast<const char*>(nullptr), [](const char* text) { return jsonString(text ? text : ""); });
    } else if (const std::size_t size = h5().sizeOf(type); kind == H5T_STRING) {
        limits::headerBytes.check(size * count);
        std::string buffer(size * count, '\0');
        checked(read(type, buffer.data()), "an attribute");
        for (std::size_t at = 0; at < buffer.size(); at += size) {
            const std::string_view text = std::string_view(buffer).substr(at, size);
            values.push_back(jsonString(text.substr(0, text.find('\0'))));
        }
    } else {
        return "null";
    }
    return h5().rankOf(space) == 0 && count == 1 ? values.front() : listJson(values);
}

std::string attributesJson(hid_t object) {
    std::vector<std::string> names;
    const auto note = [](hid_t, const char* name, const H5A_info_t*, void* list) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(name);
        return 0;
    };
    checked(h5().forEachAttribute(object, H5_INDEX_NAME, H5_ITER_INC, nullptr, note, &names), "a list of attributes");
    std::vector<std::string> members;
    for (const std::string& name : names) {
        const Handle attribute(h5().openAttribute(object, name.c_str(), H5P_DEFAULT), "an attribute");
        const Handle type(h5().typeOfAttribute(*attribute), "an attribute");
        const Handle space(h5().spaceOfAttribute(*attribute), "an attribute");
        members.push_back(jsonString(name) + ":" + valuesJson(*type, *space, [&](hid_t as, void* buffer) {
                              return h5().readAttribute(*attribute, as, buffer);
                          }));
    }
    return "{" + join(members, ",") + "}";
}

/// A dtype's name, or else a word for what the type is.
std::string nameOfType(hid_t type, std::string_view attributes) {
    const std::size_t bits = 8 * h5().sizeOf(type);
    switch (h5().classOf(type)) {
    case H5T_INTEGER:
        if (h5().bitsOf(type) != bits)
            return "packed integer";
        return fmt::format("{}{}", h5().signOf(type) == H5T_SGN_NONE ? 'u' : 'i', bits);
    case H5T_FLOAT: {
        const std::size_t bias = h5().bitsOf(type) == bits ? h5().biasOf(type) : 0;
        if (bits == 16 && bias == 127)
            return "bf16";
        return fmt::format("{}{}", bias == (bits == 16 ? 15 : bits == 32 ? 127 : 1023) ? "f" : "custom float", bits);
    }
    case H5T_ENUM:  // h5py's bool
        return bits == 8 && h5().memberCount(type) == 2 && h5().memberNamed(type, "TRUE") == 1 ? "bool" : "enum";
    case H5T_OPAQUE:  // Keras's bfloat16
        return bits == 16 && attributes.find(R"("dtype":"bfloat16")") != std::string_view::npos ? "bf16" : "opaque";
    case H5T_STRING: return "string";
    case H5T_COMPOUND: return "structured";
    default: return "other";
    }
}

/// Empty where the values are in the file.
std::string whyOutside(hid_t properties) {
    if (checked(h5().layoutOf(properties), "a dataset's layout") == H5D_VIRTUAL)
        return "is a virtual dataset";
    return h5().externalFiles(properties) != 0 ? "is stored in other files" : "";
}

std::string missingFilterOf(hid_t properties) {
    for (int index = 0; index < h5().filterCount(properties); ++index) {
        char name[64]{};
        unsigned flags = 0;
        std::size_t settings = 0;
        const H5Z_filter_t id =
            h5().filterAt(properties, index, &flags, &settings, nullptr, sizeof name - 1, name, nullptr);
        if (id >= H5Z_FILTER_RESERVED || h5().hasFilter(id) <= 0)
            return fmt::format("needs the filter plugin {}{}", id, name[0] != 0 ? fmt::format(" ({})", name) : "");
    }
    return {};
}

std::string datasetJson(hid_t dataset) {
    const Handle properties(h5().propertiesOfDataset(dataset), "a dataset");
    // This goes first, since asking a virtual dataset for its shape opens its sources.
    if (const std::string why = whyOutside(*properties); !why.empty())
        return R"("kind":"outside","why":)" + jsonString(why);
    const Handle type(h5().typeOfDataset(dataset), "a dataset's type");
    const Handle space(h5().spaceOfDataset(dataset), "a dataset's shape");
    const std::string attributes = attributesJson(dataset);
    const std::string name = nameOfType(*type, attributes);
    const std::vector<hsize_t> shape = shapeOf(*space);
    std::string json =
        fmt::format(R"("kind":"dataset","attributes":{},"type":"{}","shape":{},"big":{})", attributes, name,
                    listJson(transformed(shape, [](hsize_t size) { return std::to_string(size); })),
                    h5().orderOf(*type) == H5T_ORDER_BE);
    if (const std::string why = missingFilterOf(*properties); !why.empty())
        return json + R"(,"why":)" + jsonString(why);
    if (name == "string" && shape.size() <= 1)
        return json + R"(,"text":)" + valuesJson(*type, *space, [&](hid_t as, void* buffer) {
                   return h5().readDataset(dataset, as, H5S_ALL, H5S_ALL, H5P_DEFAULT, buffer);
               });
    if (h5().layoutOf(*properties) != H5D_CONTIGUOUS || h5().storedSize(dataset) == 0)
        return json;
    if (h5().storedSize(dataset) != h5().pointsOf(*space) * h5().sizeOf(*type) && dtypeNamed(name))
        fail(ErrorCode::Corrupt, "a dataset's size does not fit its shape");
    return json + fmt::format(R"(,"offset":{})", h5().offsetOfDataset(dataset));
}

/// Tells an object from all others of its file.
std::string addressOf(hid_t object) {
    H5O_info_t info{};
    checked(h5().describeObject(object, &info, H5O_INFO_BASIC), "a group");
#if H5_VERSION_GE(1, 12, 0)
    return std::string(asText(std::as_bytes(std::span(&info.token, 1))));
#else
    return std::to_string(info.addr);
#endif
}

class Walker {
public:
    explicit Walker(Output& output) : m_output(output) {}

    void visitGroup(hid_t group, const std::string& name, std::size_t depth) {
        limits::nesting.check(depth);
        if (!m_groups.insert(addressOf(group)).second)
            return emit(depth, name, R"("kind":"alias")");
        emit(depth, name, R"("kind":"group","attributes":)" + attributesJson(group));
        std::vector<Link> links;
        const auto note = [](hid_t, const char* linkName, const H5L_info_t* info, void* list) {
            auto& all = *static_cast<std::vector<Link>*>(list);
            all.push_back({linkName, info->type});
            return all.size() > limits::tensors.most ? -1 : 0;
        };
        checked(h5().forEachLink(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, note, &links), "a group");
        for (const Link& link : links)
            visit(group, link, depth + 1);
    }

private:
    struct Link {
        std::string name;
        H5L_type_t type;
    };

    void emit(std::size_t depth, const std::string& name, const std::string& rest) {
        limits::tensors.check(++m_count);
        limits::headerBytes.check(m_output.size() + rest.size());
        m_output.write(fmt::format("{{\"depth\":{},\"name\":{},{}}}\n", depth, jsonString(name), rest));
    }

    void visit(hid_t group, const Link& link, std::size_t depth) {
        if (link.type == H5L_TYPE_SOFT)
            return emit(depth, link.name, R"("kind":"alias")");
        if (link.type != H5L_TYPE_HARD)
            return emit(depth, link.name, R"("kind":"outside","why":"is a link to another file")");
        const hid_t id = h5().openObject(group, link.name.c_str(), H5P_DEFAULT);
        if (id < 0)
            return emit(depth, link.name, R"("kind":"outside","why":"is damaged, or needs a newer libhdf5")");
        const Handle object(id, "an object");
        const H5I_type_t kind = h5().kindOf(*object);
        if (kind == H5I_DATASET)
            emit(depth, link.name, datasetJson(*object));
        else if (kind == H5I_GROUP)
            visitGroup(*object, link.name, depth);
    }

    Output& m_output;
    std::set<std::string> m_groups;
    std::uint64_t m_count = 0;
};

/// In slabs of whole chunks along the first axis, so that no chunk is decompressed twice.
void streamDataset(hid_t dataset, Output& output) {
    const Handle properties(h5().propertiesOfDataset(dataset), "a dataset");
    if (!whyOutside(*properties).empty())
        fail(ErrorCode::Corrupt, "the dataset has changed");
    const Handle type(h5().typeOfDataset(dataset), "a dataset's type");
    const Handle space(h5().spaceOfDataset(dataset), "a dataset's shape");
    const std::vector<hsize_t> shape = shapeOf(*space);
    const hsize_t rows = shape.empty() ? 1 : shape.front();
    const hsize_t rowSize = h5().pointsOf(*space) / rows * h5().sizeOf(*type);
    std::vector<hsize_t> chunk(shape.size() + 1, 1);
    if (h5().layoutOf(*properties) == H5D_CHUNKED)
        h5().chunkOf(*properties, static_cast<int>(shape.size()), chunk.data());
    const hsize_t height = std::clamp<hsize_t>(chunk.front(), 1, rows);
    const hsize_t step = height * std::max<hsize_t>(1, slabSize / (height * rowSize));

    std::vector<hsize_t> start(shape.size() + 1);
    std::vector<hsize_t> count = shape;
    std::vector<std::byte> slab;
    for (hsize_t row = 0; row < rows; row += step) {
        const hsize_t length = std::min(step, rows - row);
        slab.assign(length * rowSize, {});
        if (!shape.empty()) {
            start.front() = row;
            count.front() = length;
            h5().select(*space, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr);
        }
        const Handle memory(h5().makeSpace(static_cast<int>(count.size()), count.data(), nullptr), "a dataset");
        checked(h5().readDataset(dataset, *type, *memory, *space, H5P_DEFAULT, slab.data()), "a dataset");
        output.write(slab);
    }
}

[[noreturn]] void failInLibrary(const Bytes& file, const std::string& cause) {
    file.verifyUnchanged();
    fail(ErrorCode::Corrupt, cause, "The file is damaged or cut short; copy it again, or use an earlier checkpoint.");
}

}  // namespace

Bytes describe(const Bytes& file, Progress& progress) {
    h5();  // loaded here, as a fork must not
    const auto work = [](const Bytes& bytes, const std::string& /*argument*/, Output& output) {
        const Result<> outcome = attempt([&] {
            const Handle image(openImage(bytes), "the start of the HDF5 file, or its end,");
            const Handle root(h5().openObject(*image, "/", H5P_DEFAULT), "the root group");
            Walker(output).visitGroup(*root, "", 0);
        });
        if (!outcome)
            output.write(fmt::format("{}{}", outcome.error().code == ErrorCode::LimitExceeded ? '>' : '!',
                                     printable(outcome.error().cause)));
    };
    Spill spill;
    if (!runInChildProcess(work, file, {}, spill, patience, progress))
        failInLibrary(file, "the HDF5 library crashes or hangs on this file");
    Bytes lines = spill.finish();
    const std::string failure(lines.text().substr(lines.text().rfind('\n') + 1));
    if (failure.starts_with('>'))
        fail(ErrorCode::LimitExceeded, failure.substr(1), "Split the file.");
    if (!failure.empty())
        failInLibrary(file, failure.substr(1));
    return lines;
}

Bytes unpack(const Bytes& file, const std::string& path, std::uint64_t size) {
    h5();
    const auto work = [](const Bytes& bytes, const std::string& dataset, Output& output) {
        const Handle image(openImage(bytes), "the file");
        streamDataset(*Handle(h5().openObject(*image, dataset.c_str(), H5P_DEFAULT), "the dataset"), output);
    };
    Spill spill;
    Progress unwatched;
    // One chunk may be the whole dataset, and is decompressed in one step.
    if (!runInChildProcess(work, file, path, spill, patience + size / slabSize, unwatched) || spill.size() != size)
        failInLibrary(file, fmt::format("the dataset '{}' cannot be decompressed", path));
    return spill.finish();
}

}  // namespace ember::hdf5
