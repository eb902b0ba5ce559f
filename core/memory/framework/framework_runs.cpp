#include "memory/framework/framework_runs.h"

#include "base/json_value.h"
#include "base/text.h"
#include "map/strides.h"
#include "memory/interpreter.h"
#include "memory/simulated_memory.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas {
namespace {

std::vector<Count> shapeOfView(const View& view) {
    std::vector<Count> shape(view.axes.size());
    std::ranges::transform(view.axes, shape.begin(), &Axis::count);
    return shape;
}

/// Turns each step into the request for it.
struct TorchStepWriter {
    std::size_t steps = 0;
    nlohmann::json list = nlohmann::json::array();
    std::map<TensorId, Bytes> sizes;
    std::vector<Bytes> allocations;

    void addTensor(nlohmann::json step, TensorId result, Bytes size, std::string_view purpose) {
        step["to"] = result.index;
        step["size"] = size.count();
        step["purpose"] = fmt::format("step {} of {} ({}, {})", list.size() + 1, steps, purpose, toText(size));
        list.push_back(std::move(step));
        allocations.push_back(sizes[result] = size);
    }

    void operator()(const AllocateStep& step) { addTensor({{"op", "zeros"}}, step.result, step.size, step.purpose); }

    void operator()(const ReserveStep& step) {
        SimulatedMemory memory;
        const ReservedMemory reservation(memory, step.segments);
        nlohmann::json mapped = nlohmann::json::array();
        for (const ByteRange& range : reservation.mapped())
            mapped.push_back({range.begin.count(), range.end.count()});
        addTensor({{"op", "empty"}, {"mapped", std::move(mapped)}}, step.result, step.size, step.purpose);
    }

    void operator()(const ConcatenateStep& step) {
        std::vector<std::size_t> parts;
        Bytes size;
        for (const TensorId part : step.parts) {
            parts.push_back(part.index);
            size += sizes.at(part);
        }
        addTensor({{"op", "cat"}, {"parts", parts}}, step.result, size, step.purpose);
    }

    void operator()(const SliceStep& step) {
        sizes[step.result] = step.size;
        list.push_back({{"op", "slice"},
                        {"to", step.result.index},
                        {"from", step.source.index},
                        {"offset", step.offset.count()},
                        {"size", step.size.count()},
                        {"alignment", step.alignment.count()}});
    }

    void operator()(const ViewStep& step) {
        std::vector<Count> strides(step.view.axes.size());
        std::ranges::transform(step.view.axes, strides.begin(), [](const Axis& axis) { return axis.stride.count(); });
        list.push_back({{"op", "view"},
                        {"from", step.source.index},
                        {"from_buffer_start", step.fromBufferStart},
                        {"offset", step.view.offset.count()},
                        {"extent", step.view.span().size().count()},
                        {"dtype", nameOf(step.view.dtype)},
                        {"width", sizeOf(step.view.dtype).count()},
                        {"shape", shapeOfView(step.view)},
                        {"strides", strides}});
    }

    void operator()(const KeepStep& step) { list.push_back({{"op", "keep"}, {"from", step.tensor.index}}); }
    void operator()(const ReleaseStep& step) { list.push_back({{"op", "release"}, {"from", step.tensor.index}}); }
};

/// Hands out the addresses that PyTorch gave, in their order. The bytes have been written already.
class RecordedMemory : public SimulatedMemory, public Contents {
public:
    explicit RecordedMemory(std::vector<Address> addresses) : m_addresses(std::move(addresses)) {
        std::erase(m_addresses, Address()); // An empty buffer asks for none.
    }

    [[nodiscard]] Address reserve(Bytes /*size*/) override { return m_addresses.at(m_next++); }
    void zero(Address /*address*/, Bytes /*size*/) override {}
    void copy(Address /*to*/, Address /*from*/, Bytes /*size*/) override {}

private:
    std::vector<Address> m_addresses;
    std::size_t m_next = 0;
};

/// `seen` is in the form of a capture, with a view's number for its layer.
void requireSameTensors(const MemoryMap& map, const JsonValue& seen, PythonLink& link) {
    const std::vector<JsonValue> buffers = seen["buffers"].items();
    for (const JsonValue& tensor : seen["views"].items()) {
        const View& view = map.view({tensor["layer"].count()});
        const MappedBuffer& buffer = map.buffer(view.buffer);
        const Address address = buffer.address.value() + view.offset;
        const auto strides = tensor["strides"].as<std::vector<Count>>();
        const auto hasStride = [&](const Axis& axis, Count stride) {
            return axis.stride == sizeOf(view.dtype) * stride;
        };
        if (tensor["address"].as<Address>() != address ||
            buffers.at(tensor["buffer"].count())["size"].bytes() != buffer.size ||
            tensor["shape"].as<std::vector<Count>>() != shapeOfView(view) ||
            !std::ranges::equal(view.axes, strides, hasStride)) {
            link.fail(fmt::format("PyTorch's tensor for layer {} is not the one that the steps describe at {}: {}",
                                  view.layer, toText(address), tensor.value().dump()));
        }
    }
}

/// Null unless the buffer is just one tensor, in the order of its shape and with its blocks outermost.
const View* soleTensorOf(const MemoryMap& map, BufferId id) {
    const View* sole = nullptr;
    for (const ViewId each : map.viewsOf(id)) {
        if (!map.view(each).borrowedFrom && std::exchange(sole, &map.view(each)) != nullptr)
            return nullptr;
    }
    const bool isWhole = sole != nullptr && sole->blockAxis() == 0 &&
                         sole->span() == ByteRange{Bytes(), map.buffer(id).size} &&
                         sole->axes == packAxes(sole->axes, sole->dtype);
    return isWhole ? sole : nullptr;
}

MemoryMap asJaxMap(const MemoryMap& predicted, const std::vector<Address>& addresses) {
    Pool pool = predicted.pool();
    pool.known.placement = false;
    MemoryMapBuilder builder(std::move(pool), Provenance::Allocated);
    for (std::size_t index = 0; index < predicted.buffers().size(); ++index) {
        MappedBuffer buffer = predicted.buffer({index});
        buffer.address = addresses.empty() ? std::nullopt : std::optional(addresses[index]);
        builder.addBuffer(std::move(buffer));
    }
    for (const View& view : predicted.views())
        builder.addView(view);
    return std::move(builder).build(predicted.peakBytes());
}

JsonDocument askToAllocate(PythonLink& link, nlohmann::json steps, const std::vector<Bytes>& sizes) {
    Progress state{.phase = "Allocating"};
    Bytes largest;
    for (const Bytes size : sizes) {
        state.total += size;
        largest = std::max(largest, size);
    }
    return link.ask("allocate", {{"steps", std::move(steps)}}, state, largest);
}

} // namespace

FrameworkRun runOnTorch(const Recipe& recipe, PythonLink& link) {
    TorchStepWriter writer{.steps = recipe.steps.size()};
    for (const Step& step : recipe.steps)
        std::visit(writer, step);
    JsonDocument answer = askToAllocate(link, std::move(writer.list), writer.allocations);

    const JsonValue seen(*answer.values);
    RecordedMemory memory(seen["addresses"].as<std::vector<Address>>());
    const Recipe bare{.pool = recipe.pool, .steps = recipe.steps};
    const MemoryMap map = Interpreter(bare, memory, &memory).outcome().map;
    requireSameTensors(map, seen, link);
    return {.map = map, .addressed = map, .totals = std::move(answer)};
}

FrameworkRun runOnJax(const MemoryMap& predicted, PythonLink& link) {
    nlohmann::json steps = nlohmann::json::array();
    std::vector<Address> addresses;
    std::vector<Bytes> sizes;
    Address next(devicePage.count());
    for (const MappedBuffer& buffer : predicted.buffers()) {
        const View* tensor = soleTensorOf(predicted, {addresses.size()});
        steps.push_back({{"to", next.value()},
                         {"shape", tensor != nullptr ? shapeOfView(*tensor) : std::vector{buffer.size.count()}},
                         {"dtype", nameOf(tensor != nullptr ? tensor->dtype : DType::UInt8)},
                         {"purpose", fmt::format("array {} of {} ({})", addresses.size() + 1,
                                                 predicted.buffers().size(), toText(buffer.size))}});
        addresses.push_back(std::exchange(next, next + buffer.size + devicePage));
        sizes.push_back(buffer.size);
    }
    return {.map = asJaxMap(predicted, {}),
            .addressed = asJaxMap(predicted, addresses),
            .totals = askToAllocate(link, std::move(steps), sizes)};
}

} // namespace kvatlas
