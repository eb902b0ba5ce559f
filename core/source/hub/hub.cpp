#include "source/hub/hub.h"

#include "base/files.h"
#include "base/scan.h"
#include "base/secrets.h"
#include "base/text.h"
#include "base/text_file.h"
#include "source/shell_words.h"

#include <cstdlib>
#include <fmt/core.h>
#include <thread>

namespace kvatlas {
namespace {

constexpr std::chrono::seconds usualHubTime{10};

/// The first of the variables that is set and not empty.
std::optional<std::string> hubSetting(std::initializer_list<const char*> names) {
    for (const char* name : names) {
        if (const char* value = std::getenv(name); value != nullptr && *value != '\0')
            return value;
    }
    return std::nullopt;
}

bool isHubSwitchOn(std::initializer_list<const char*> names) {
    return scan::isAmong(scan::lowered(hubSetting(names).value_or("")), {"1", "on", "yes", "true"});
}

bool withholdsToken() {
    return isHubSwitchOn({"HF_HUB_DISABLE_IMPLICIT_TOKEN"});
}

/// How long to wait before asking a busy Hub again; nothing if the answer stands.
std::optional<std::chrono::milliseconds> retryWait(HttpReply& reply, unsigned attempt) {
    constexpr unsigned mostRetries = 3;
    constexpr Count longestSeconds = 2;
    const Count asked = parseCount(reply.headers["retry-after"]).value_or(0);
    if (reply.status < 502 || reply.status > 504 || attempt == mostRetries || asked > longestSeconds)
        return std::nullopt;
    return std::chrono::milliseconds(std::max(asked * 1000, Count{200} << attempt));
}

std::filesystem::path hubHome() {
    const std::string cache = hubSetting({"XDG_CACHE_HOME"}).value_or("~/.cache");
    return withHomeFolder(hubSetting({"HF_HOME"}).value_or(cache + "/huggingface"));
}

std::string trimmedFile(const std::filesystem::path& file) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(file, ignored) ? std::string(scan::trimmed(readTextFile(file))) : "";
}

std::string hubToken() {
    if (withholdsToken())
        return "";
    const std::optional<std::string> given = hubSetting({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
    const std::string file = hubSetting({"HF_TOKEN_PATH"}).value_or(hubHome() / "token");
    std::string token(scan::trimmed(given ? *given : trimmedFile(withHomeFolder(file))));
    if (token.find_first_of(scan::blanks) != scan::nowhere)
        throw InputError(fmt::format("{} holds more than one word", given ? "HF_TOKEN" : file));
    return token;
}

bool isHubLetter(char letter) {
    return scan::isNameLetter(letter) || letter == '-' || letter == '.';
}

bool isHubName(std::string_view part) {
    return !part.empty() && part.size() <= 96 && scan::leading(part, isHubLetter) == part &&
           scan::isNameLetter(part.front()) && !scan::holds(part, "..");
}

bool holdsConfig(const std::filesystem::path& folder) {
    std::error_code ignored;
    return std::filesystem::exists(folder / "config.json", ignored) ||
           std::filesystem::exists(folder / "params.json", ignored);
}

} // namespace

std::optional<HubModel> hubModelOf(std::string_view name, const std::string& revision) {
    HubModel model{std::string(name), "main"};
    if (const std::vector<std::string_view> cached = scan::split(scan::after(name, "/models--"), '/');
        !cached.empty()) {
        model.id = scan::replaced(cached[0], "--", "/");
        if (cached.size() > 2)
            model.revision = cached[2];
    } else if (name.starts_with("https://huggingface.co/") || name.starts_with("hf://")) {
        const std::vector<std::string_view> parts = scan::split(scan::after(name, name[1] == 'f' ? "//" : ".co/"), '/');
        if (parts.size() < 2)
            return std::nullopt;
        model.id = fmt::format("{}/{}", parts[0], parts[1].substr(0, parts[1].find('?')));
        if (parts.size() > 3)
            model.revision = parts[3];
    }
    const std::string extension = std::filesystem::path(model.id).extension().string();
    if (scan::isAmong(extension, {".json", ".log", ".txt", ".out", ".sh", ".md", ".yaml", ".yml", ".pickle", ".pkl",
                                  ".gguf", ".safetensors"}))
        return std::nullopt;
    if (!revision.empty())
        model.revision = revision;
    const std::vector<std::string_view> parts = scan::split(model.id, '/');
    if (parts.empty() || parts.size() > 2 || model.id.ends_with('/') || !std::ranges::all_of(parts, isHubName))
        return std::nullopt;
    if (!std::ranges::all_of(scan::split(model.revision, '/'), isHubName))
        throw InputError(
            fmt::format("--revision: expected a branch, a tag or a commit, not \"{:.80}\"", model.revision));
    return model;
}

std::optional<std::filesystem::path> cachedFolder(const HubModel& model) {
    const std::filesystem::path cache =
        withHomeFolder(hubSetting({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}).value_or(hubHome() / "hub"));
    const std::filesystem::path repository = cache / fmt::format("models--{}", scan::replaced(model.id, "/", "--"));
    const std::string commit = trimmedFile(repository / "refs" / model.revision);
    const std::filesystem::path folder = repository / "snapshots" / (commit.empty() ? model.revision : commit);
    return holdsConfig(folder) ? std::optional(folder) : std::nullopt;
}

bool isKnownAbsent(const std::filesystem::path& folder, const std::string& name) {
    std::error_code ignored;
    return std::filesystem::exists(folder.parent_path().parent_path() / ".no_exist" / folder.filename() / name,
                                   ignored);
}

// find_reusable_legacy_repo_dir in modelscope/hub/utils/utils.py lists the layouts that its releases have had.
std::optional<std::filesystem::path> modelScopeFolder(const HubModel& model) {
    const std::filesystem::path home = withHomeFolder(hubSetting({"MODELSCOPE_CACHE"}).value_or("~/.cache/modelscope"));
    const std::string revision = model.revision == "main" ? "master" : model.revision;
    for (const char* root : {"models", "hub/models", "hub", "."}) {
        for (const std::string& place : {fmt::format("{}/snapshots/{}", scan::replaced(model.id, "/", "--"), revision),
                                         model.id, scan::replaced(model.id, ".", "___")}) {
            if (holdsConfig(home / root / place))
                return (home / root / place).lexically_normal();
        }
    }
    return std::nullopt;
}

HubFiles::HubFiles(HubModel model)
    : m_model(std::move(model)), m_endpoint(hubSetting({"HF_ENDPOINT"}).value_or("https://huggingface.co")) {
    if (isHubSwitchOn({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"})) {
        throw InputError(fmt::format("{} is not a file or folder, and the Hugging Face cache lacks its revision {}; "
                                     "the Hub is not asked in offline mode, so unset HF_HUB_OFFLINE",
                                     m_model.id, m_model.revision));
    }
    m_endpoint.erase(m_endpoint.find_last_not_of('/') + 1);
    m_token = hubToken();
}

HttpReply HubFiles::fetch(const std::string& name, std::size_t most, bool asksForRange) try {
    if (!m_client)
        m_client.emplace(m_endpoint, m_token, timeLimitIn("KVATLAS_HUB_TIMEOUT", usualHubTime));
    const std::string url =
        fmt::format("{}/{}/resolve/{}/{}", m_endpoint, m_model.id, scan::replaced(m_model.revision, "/", "%2F"), name);
    for (unsigned attempt = 0;; ++attempt) {
        HttpReply reply = m_client->get(url, most, asksForRange);
        const std::optional<std::chrono::milliseconds> wait = retryWait(reply, attempt);
        if (!wait)
            return reply;
        std::this_thread::sleep_for(*wait);
    }
} catch (const NetworkError& error) {
    throw InputError(fmt::format("{} is not a file or folder, and the Hub at {} cannot be reached ({}); if this "
                                 "machine is not offline, check the network, HF_ENDPOINT and https_proxy",
                                 m_model.id, withoutSecrets(m_endpoint), error.what()));
}

/// The server's own words are left out: they may repeat the token.
std::string HubFiles::explain(HttpReply reply) const {
    const std::string& id = m_model.id;
    const std::string& code = reply.headers["x-error-code"];
    const bool wantsToken = reply.status == 401 || code == "GatedRepo" || code == "RepoNotFound";
    if (wantsToken && withholdsToken()) {
        return fmt::format("{} is {}, and HF_HUB_DISABLE_IMPLICIT_TOKEN keeps any token from being sent; unset it", id,
                           code == "GatedRepo" ? "gated" : "private or not on the Hub");
    }
    if (code == "GatedRepo") {
        return fmt::format("{} is gated: accept its terms on its Hub page, and {}", id,
                           m_token.empty() ? "set HF_TOKEN to a token of that account"
                                           : "check that HF_TOKEN belongs to that account and may read it");
    }
    if (code == "RevisionNotFound")
        return fmt::format("{} has no revision {} on the Hub; check --revision", id, m_model.revision);
    if (reply.status == 429) {
        const std::optional<Count> wait = parseCount(reply.headers["retry-after"]);
        return fmt::format("{}: the Hub is rate-limiting this machine; try again {}{}", id,
                           wait ? fmt::format("in {}", counted(*wait, "second")) : "later",
                           m_token.empty() ? ", or set HF_TOKEN for a higher limit" : "");
    }
    if (reply.status == 401 && code.empty()) {
        return fmt::format("{}: the Hub refuses access; {}", id,
                           m_token.empty() ? "if it is gated or private, set HF_TOKEN" : "HF_TOKEN may have expired");
    }
    if (reply.status == 403) {
        return fmt::format("{}: {} refuses access with HTTP status 403; {}a proxy or a mirror may block it", id,
                           withoutSecrets(m_endpoint), m_token.empty() ? "" : "HF_TOKEN may lack a permission, or ");
    }
    if (reply.status == 404 || code == "RepoNotFound") {
        return fmt::format("{} is not a file or folder, and was not found on the Hub; check its spelling, {}", id,
                           m_token.empty() ? "or set HF_TOKEN if it is private" : "and that HF_TOKEN may read it");
    }
    return fmt::format("{}: the Hub answered with HTTP status {}; try again later", id, reply.status);
}

std::optional<std::string> HubFiles::config() {
    HttpReply reply = fetch("config.json", maxInputSize.count() + 1, false);
    if (reply.status == 404 && reply.headers["x-error-code"] == "EntryNotFound")
        return std::nullopt;
    if (reply.status != 200)
        throw InputError(explain(std::move(reply)));
    if (Bytes(reply.body.size()) > maxInputSize)
        throw InputError(
            fmt::format("{}: its config.json is larger than the limit of {}", m_model.id, toText(maxInputSize)));
    return std::move(reply.body);
}

std::optional<std::string> HubFiles::start(const std::string& name, std::size_t most) {
    HttpReply reply = fetch(name, most, true);
    if (reply.status == 200 || reply.status == 206)
        return std::move(reply.body);
    // An empty file has no range to give.
    if (reply.status == 404 || reply.status == 416)
        return std::nullopt;
    throw InputError(fmt::format("{} (for its {:.100})", explain(std::move(reply)), name));
}

} // namespace kvatlas
