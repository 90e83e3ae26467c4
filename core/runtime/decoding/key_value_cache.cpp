#include "core/runtime/decoding/key_value_cache.h"

#include "core/base/limits.h"
#include "core/graph/decoding.h"
#include "core/runtime/engine/call.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

namespace ember::runtime {
namespace {

/// One huge page of the system's, as a step of decoding reads all of the cache.
constexpr Index slabSize = 2 << 20;

/// A node's attributes, which are read once.
struct Settings {
    explicit Settings(const Call& call) {
        const Attributes attributes = call.attributes();
        const std::string mode = attributes.text("mode", decoding::appends);
        isCross = mode == decoding::crosses;
        appends = mode == decoding::appends;
        heads = attributes.integer("q_num_heads");
        keyHeads = attributes.integer("kv_num_heads");
        slot = attributes.integer("slot", 0);
        layer = attributes.integer("layer", 0);
        window = attributes.integer("window", 0);
        const Index depth = call.dims(0)[2] / heads;
        scale = attributes.real("scale", 1 / std::sqrt(static_cast<float>(depth)));
        softcap = attributes.real("softcap", 0);
        sinks = attributes.reals("sinks");
        require(sinks.empty() || std::ssize(sinks) == heads, "it needs a sink for each head");
        interleaves = call.fusion().rotation && Attributes(*call.fusion().rotation).flag("interleaved");
    }

    bool isCross;
    bool appends;
    bool interleaves;
    Index heads;
    Index keyHeads;
    std::size_t slot;
    std::size_t layer;
    Index window;
    float scale;
    float softcap;
    std::vector<float> sinks;
};

Heads headsOf(const Array& array, Index heads) {
    return {array.floats(), array.dims[2], array.dims[2] / heads};
}

/// The input itself where it is aligned f32, as nearly all are.
const Array& floatsAt(Call& call, std::size_t index, Array& copy) {
    const Array& array = call.input(index);
    return array.dtype == DType::F32 && array.isAligned() ? array : copy = call.as(index, DType::F32);
}

void attendWithCache(Call& call) {
    require(call.state().isDecoding(), "it runs only while text is generated");
    KeyValueCache& cache = *call.state().cache;
    const Settings& settings = call.prepared<Settings>([&] { return Settings(call); });
    std::array<Array, 6> copies;
    const auto input = [&](std::size_t index) -> const Array& { return floatsAt(call, index, copies[index]); };
    const Array& queries = input(0);
    const Index tokens = queries.dims[1];
    require(queries.dims[0] == 1 && (settings.isCross || call.dims(1)[1] == tokens),
            "it takes one sequence, with a key for each query");
    const Rotation rotation =
        call.has(4) ? Rotation{input(4).floats(), input(5).floats(), call.dims(4)[2], settings.interleaves}
                    : Rotation();
    if (settings.isCross ? cache.find(settings.slot) == nullptr : settings.appends && !cache.holdsTokens)
        cache.store(call, settings.slot, settings.keyHeads, settings.isCross ? 0 : cache.position, input(1), input(2),
                    rotation);

    const KeyValueCache::Slot* slot = cache.find(settings.slot);
    require(slot != nullptr && (settings.isCross || slot->stored >= cache.position + tokens),
            "its slot lacks the keys that it is to see");
    // Of a prompt's early tokens, the last layer needs only the keys and values.
    if (cache.observed == nullptr && std::ranges::count(call.step().lastUses, call.step().outputs[0]) > 0)
        return;
    Array result = call.make(DType::F32, call.outputDims());
    const PageLayout& layout = slot->pages.layout;
    require(layout.heads == settings.keyHeads && layout.depth * settings.heads == queries.dims[2] &&
                layout.width * settings.heads == result.dims[2],
            "its slot holds keys of another shape");
    AttentionTask task{.pages = &slot->pages,
                       .keys = settings.isCross ? slot->stored : cache.position + tokens,
                       .tokens = tokens,
                       .heads = settings.heads,
                       .queries = headsOf(queries, settings.heads),
                       .result = headsOf(result, settings.heads),
                       .rotation = rotation,
                       .scale = settings.scale,
                       .softcap = settings.softcap,
                       .firstPosition = cache.position,
                       .isCausal = !settings.isCross,
                       .window = settings.window,
                       .sinks = settings.sinks.empty() ? nullptr : settings.sinks.data()};
    if (call.has(3)) {
        require(call.dims(3)[1] % 2 == 1, "its bias by distance must have an odd number of columns");
        task.distanceBias = input(3).floats();
        task.reach = call.dims(3)[1] / 2;
    }
    if (cache.observed != nullptr) {
        cache.observed->push_back({settings.layer, settings.isCross, static_cast<std::size_t>(task.heads),
                                   static_cast<std::size_t>(task.keys), std::vector<float>(task.heads * task.keys)});
        task.lastWeights = cache.observed->back().weights.data();
    }
    attend(call, task);
    call.give(std::move(result));
}

}  // namespace

std::byte* KeyValueCache::newPage(Memory& memory, Index size) {
    if (std::ssize(m_unused) < size) {
        // Large pages would leave much of a small slab unused.
        const Index room = size <= slabSize / 8 ? slabSize : size;
        m_unused = {m_slabs.emplace_back(memory.take(room, Memory::Use::Lasting)).get(),
                    static_cast<std::size_t>(room)};
    }
    std::byte* page = m_unused.data();
    m_unused = m_unused.subspan(size);
    std::memset(page, 0, size);
    return page;
}

void KeyValueCache::store(Workspace& workspace, std::size_t slot, Index heads, Index first, const Array& keys,
                          const Array& values, const Rotation& rotation) {
    require(keys.rank() == 3 && values.rank() == 3 && keys.dims[0] == 1 && values.dims[0] == 1 &&
                keys.dims[1] == values.dims[1] && keys.count() > 0 && values.count() > 0 && heads > 0,
            "a cache takes the keys and values of one sequence, which may not be empty");
    limits::graphNodes.check(slot);
    m_slots.resize(std::max(m_slots.size(), slot + 1));
    Pages& pages = m_slots[slot].pages;
    const PageLayout layout{heads, keys.dims[2] / heads, values.dims[2] / heads, m_holdsHalves};
    require(pages.addresses.empty() || pages.layout == layout, "its slot holds keys of another shape");
    pages.layout = layout;
    const Index end = first + keys.dims[1];
    while (std::ssize(pages.addresses) < PageLayout::pagesFor(end))
        pages.addresses.push_back(newPage(workspace.memory(), layout.bytes()));
    storeTokens(workspace, pages, first, keys.dims[1], headsOf(keys, heads), headsOf(values, heads), rotation);
    m_slots[slot].stored = end;
}

const KeyValueCache::Slot* KeyValueCache::find(std::size_t slot) const {
    return slot < m_slots.size() && m_slots[slot].stored > 0 ? &m_slots[slot] : nullptr;
}

std::uint64_t KeyValueCache::bytes() const {
    std::uint64_t total = 0;
    for (const Slot& slot : m_slots)
        total += slot.pages.addresses.size() * slot.pages.layout.bytes();
    return total;
}

const Kernel* cachedAttentionKernel(const GraphNode& node) {
    static const Kernel appending{decoding::attention, attendWithCache, Kernel::Trait::FillsCache, nullptr, false};
    static const Kernel reading{decoding::attention, attendWithCache, Kernel::Trait::ReadsCache, nullptr, false};
    return Attributes(node).text("mode", decoding::appends) == decoding::appends ? &appending : &reading;
}

}  // namespace ember::runtime
