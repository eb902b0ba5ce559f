#include "memory/framework/framework_site.h"

#include "base/json_value.h"
#include "base/scan.h"
#include "base/text.h"
#include "memory/framework/framework_runs.h"
#include "memory/framework/framework_sweeper.h"
#include "memory/verify/verify.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas {
namespace {

DeviceInfo deviceIn(const JsonValue& told) {
    return {.id = told["id"].as<std::string>(),
            .name = told["name"].text(),
            .total = told["total"].optionalBytes().value_or(Bytes()),
            .free = told["free"].optionalBytes().value_or(Bytes()),
            .unavailable = told["unavailable"].text(),
            .capability = told["capability"].as<std::optional<int>>(),
            .platform = told["platform"].text(),
            .framework = told["framework"].text(),
            .knowsFree = told["free"].isPresent()};
}

/// What the framework will count, by our model.
struct Forecast {
    Bytes peak;
    Bytes allocated;
    Bytes drop;
    std::optional<Bytes> reserved;
};

/// An accelerator's PyTorch has its own caching allocator whatever the engine, and backs all the addresses of a tensor.
Recipe onAccelerator(Recipe recipe, const FrameworkDevice& device) {
    recipe.torchAllocator = device.kind == "npu" ? TorchAllocator::Npu : TorchAllocator::Cuda;
    recipe.torchAllocatorConfig = recipe.torchAllocatorConfig.value_or("");
    for (Step& step : recipe.steps) {
        if (const auto* reserve = std::get_if<ReserveStep>(&step))
            step = AllocateStep{reserve->result, reserve->size, reserve->planned, reserve->purpose};
    }
    return recipe;
}

/// Throws DoesNotFit.
Forecast forecast(const Recipe& recipe, const FrameworkDevice& device, const DeviceInfo& info, Bytes headroom) {
    if (device.kind != "jax" && device.kind != "cpu") {
        const Recipe run = onAccelerator(recipe, device);
        const Bytes drop = rehearse(run, info, headroom).drop;
        const TorchTotals totals = simulate(run).torch.value_or(TorchTotals());
        return {totals.peak, totals.allocated, drop, totals.reserved};
    }
    const MemoryMap map = simulate(recipe).map;
    Bytes whole;
    for (const MappedBuffer& buffer : map.buffers())
        whole += buffer.size;
    const bool isJax = device.kind == "jax";
    if (const Bytes needed = isJax ? whole : map.peakBytes(); needed + headroom > info.free)
        throw DoesNotFit(info, needed, headroom, "");
    if (isJax)
        return {whole, whole, whole};
    return {map.peakBytes() + (whole - map.allocatedBytes()), whole, map.allocatedBytes()};
}

class FrameworkSite : public CacheSite {
public:
    FrameworkSite(FrameworkDevice device, PythonPlace place, std::string settings, ProgressSink progress)
        : m_device(std::move(device)), m_place(std::move(place)), m_progress(std::move(progress)) {
        start(std::move(settings));
        // Without its kind and size there is no plan, and JAX is sure of neither until then.
        if (m_info.total.isZero() || isJax())
            open();
    }

    [[nodiscard]] DeviceInfo describe() const override { return m_info; }

    [[nodiscard]] bool fits(const Recipe& recipe, Bytes free) const override {
        DeviceInfo info = m_info;
        info.free = free;
        try {
            std::ignore = forecast(recipe, m_device, info, headroom());
            return true;
        } catch (const DoesNotFit&) {
            return false;
        }
    }

    [[nodiscard]] Outcome allocate(const Recipe& recipe, bool verify, const ProgressSink& progress) override try {
        m_verifies = verify;
        if (m_info.knowsFree)
            std::ignore = forecast(recipe, m_device, m_info, headroom()); // Refuses before a context is opened.
        const std::string settings = recipe.torchAllocatorConfig.value_or("");
        if (m_holdsCache || (settings != m_settings && !isJax()))
            start(settings);
        open();
        const Forecast expected = forecast(recipe, m_device, m_info, headroom());

        Outcome outcome = simulate(recipe);
        m_holdsCache = true;
        const auto started = std::chrono::steady_clock::now();
        FrameworkRun run = isJax() ? runOnJax(outcome.map, *m_link) : runOnTorch(recipe, *m_link);
        const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started;
        outcome.map = std::move(run.map);
        outcome.allocation = recordOf(JsonValue(*run.totals.values), expected, taken.count());
        if (verify) {
            // Wider integers compare faster, but only those of 32 bits have kernels on every device. A JAX array has
            // one type, so there bytes serve for all.
            const Count unit = isJax() ? 1 : checksInPlace() ? 8 : 4;
            const Bytes batch = isJax() ? MiB * 256 : m_device.kind == "cuda" ? GiB * 8 : GiB;
            FrameworkSweeper sweeper(*m_link, run.addressed, unit, batch);
            outcome.verification = verifyMap(run.addressed, sweeper, progress);
        }
        return outcome;
    } catch (const std::out_of_range&) {
        m_link->fail("the answer does not fit the request");
    }

    void confirmHold() override { std::ignore = m_link->ask("hold", {}); }

private:
    [[nodiscard]] bool isJax() const { return m_device.kind == "jax"; }
    [[nodiscard]] bool checksInPlace() const { return m_device.kind == "cpu" || m_device.kind == "cuda"; }

    /// A context takes 527 MiB on an H100. Where checking copies, it takes a few times CHUNK_BYTES of the script.
    [[nodiscard]] Bytes headroom() const {
        return (m_isOpen || m_info.platform.empty() ? Bytes() : MiB * 768) +
               (!m_verifies ? Bytes() : MiB * (checksInPlace() ? 32 : 256));
    }

    void start(std::string settings) {
        m_settings = std::move(settings);
        m_isOpen = m_holdsCache = false;
        m_link.emplace(m_place, m_device.id(), m_progress);
        const JsonDocument answer =
            m_link->ask("choose", {{"kind", m_device.kind}, {"index", m_device.index}, {"settings", m_settings}},
                        {.phase = isJax() ? "Importing JAX" : "Importing PyTorch"});
        m_info = told(answer);
        m_settingsInForce = JsonValue(*answer.values)["settings"].text();
    }

    void open() {
        m_info = told(m_link->ask("open", {}, {.phase = "Opening the device"}));
        m_isOpen = true;
    }

    [[nodiscard]] DeviceInfo told(const JsonDocument& answer) try {
        return deviceIn(JsonValue(*answer.values));
    } catch (const InputError& error) {
        m_link->fail(fmt::format("the answer cannot be read: {}", error.what()));
    }

    [[nodiscard]] AllocationRecord recordOf(const JsonValue& totals, const Forecast& expected, double seconds) const {
        AllocationRecord record{.device = m_info,
                                .predictedDrop = expected.drop,
                                .measuredDrop = totals["drop"].bytes(),
                                .seconds = seconds,
                                .peak = Tally{expected.peak, totals["peak"].bytes()},
                                .allocated = Tally{expected.allocated, totals["allocated"].bytes()},
                                .allocatorSettings = m_settingsInForce};
        if (expected.reserved)
            record.reserved = Tally{*expected.reserved, totals["reserved"].bytes()};
        totals.added("sizes", record.deviceSizes);
        return record;
    }

    FrameworkDevice m_device;
    PythonPlace m_place;
    ProgressSink m_progress;
    std::optional<PythonLink> m_link;
    DeviceInfo m_info;
    std::string m_settings;
    std::string m_settingsInForce;
    bool m_isOpen = false;
    bool m_holdsCache = false;
    bool m_verifies = false;
};

} // namespace

std::optional<FrameworkDevice> FrameworkDevice::named(std::string_view id) {
    for (const std::string_view name : {"torch:cuda", "torch:npu", "torch:xpu", "torch:cpu", "jax"}) {
        const std::string_view rest = scan::from(id, name.size());
        if (!id.starts_with(name) || (!rest.empty() && rest[0] != ':'))
            continue;
        if (const std::optional<Count> index = parseCount(rest.empty() ? "0" : rest.substr(1)))
            return FrameworkDevice{std::string(name.substr(name.find(':') + 1)), *index};
    }
    return std::nullopt;
}

std::string FrameworkDevice::id() const {
    if (kind == "cpu" && index == 0)
        return "torch:cpu";
    return fmt::format("{}{}:{}", kind == "jax" ? "" : "torch:", kind, index);
}

std::vector<DeviceInfo> listFrameworkDevices(const PythonPlace& place, const ProgressSink& progress) {
    PythonLink link(place, "PyTorch and JAX", progress);
    const JsonDocument answer = link.ask("list_devices", {}, {.phase = "Looking for devices"});
    std::vector<DeviceInfo> devices;
    for (const JsonValue& device : JsonValue(*answer.values)["devices"].items())
        devices.push_back(deviceIn(device));
    return devices;
}

std::unique_ptr<CacheSite> openFrameworkSite(FrameworkDevice device, PythonPlace place, std::string likelySettings,
                                             ProgressSink progress) {
    return std::make_unique<FrameworkSite>(std::move(device), std::move(place), std::move(likelySettings),
                                           std::move(progress));
}

} // namespace kvatlas
