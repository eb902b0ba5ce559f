#include "engines/vllm/vllm_family.h"

#include "base/text.h"
#include "engines/vllm/flags/vllm_flags.h"
#include "engines/vllm/flags/vllm_launcher.h"
#include "engines/vllm/flags/vllm_settings.h"
#include "engines/vllm/log/vllm_log.h"
#include "engines/vllm/server/vllm_server.h"
#include "engines/vllm/vllm_engine.h"
#include "plan/family/change_steps.h"
#include "plan/family/releases.h"

#include <array>
#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

class VllmFamily final : public EngineFamily {
public:
    [[nodiscard]] std::string_view title() const override { return "vLLM"; }

    [[nodiscard]] std::span<const std::string_view> bareNames() const override {
        static constexpr std::array<std::string_view, 3> names = {"vllm", "ascend", "tpu"};
        return names;
    }

    [[nodiscard]] std::vector<Choice> choices() const override {
        std::vector<Choice> listed;
        for (const Version& version : listedVersions())
            listed.push_back({version.name, version.description});
        return withVerifiedCases(std::move(listed));
    }

    [[nodiscard]] std::unique_ptr<Engine> find(std::string_view name) const override {
        return std::make_unique<VllmEngine>(findVersion(name));
    }

    [[nodiscard]] std::vector<NamedChange> changes() const override {
        std::vector<NamedChange> named;
        for (const ChangeRow& row : changeRows()) {
            named.push_back({fmt::format("vllm-{}", toText(row.since)), changeName(row.identifier),
                             std::string(row.description), fmt::format("vllm/{}", row.file)});
        }
        return named;
    }

    [[nodiscard]] bool models(Extra /*extra*/) const override { return true; }

    [[nodiscard]] const EngineFlags& flags() const override { return m_flags; }
    [[nodiscard]] const EngineSettings& settings() const override { return m_settings; }
    [[nodiscard]] const EngineLauncher& launcher() const override { return m_launcher; }
    [[nodiscard]] const EngineLog& log() const override { return m_log; }
    [[nodiscard]] const EngineServer& server() const override { return m_server; }

private:
    VllmFlags m_flags;
    VllmSettings m_settings;
    VllmLauncher m_launcher;
    VllmLog m_log;
    VllmServer m_server;
};

} // namespace

const EngineFamily& family() {
    static const VllmFamily vllm;
    return vllm;
}

} // namespace kvatlas::vllm
