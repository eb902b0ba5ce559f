#include "source/server/server_pages.h"

#include "base/files.h"
#include "base/scan.h"
#include "base/secrets.h"
#include "base/text.h"
#include "engines/engines.h"
#include "source/hub/http.h"

#include <cstdlib>
#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr std::chrono::seconds usualServerTime{15};
constexpr int maxServerRedirects = 3;
/// A shorter one, such as "1" or "EMPTY", may be any word or number of an answer.
constexpr std::size_t shortestHiddenKey = 8;

/// Empty if the variable is not set.
std::string keyOf(const EngineServer& engine) {
    const char* given = std::getenv(engine.keyVariable());
    std::string key(scan::trimmed(given != nullptr ? given : ""));
    if (std::ranges::any_of(key, [](unsigned char letter) { return letter <= ' '; }))
        throw InputError(fmt::format("{} holds more than one word", engine.keyVariable()));
    return key;
}

/// A server may quote the request's headers.
std::string withoutKeys(std::string text) {
    for (const EngineFamily* family : engineFamilies()) {
        if (const std::string key = keyOf(family->server()); key.size() >= shortestHiddenKey)
            text = scan::replaced(text, key, hiddenSecret);
    }
    return text;
}

struct PageReply {
    HttpReply reply;
    bool wasRedirected = false;
};

PageReply requestPage(const ServerAddress& address, std::string_view path, const std::string& key) {
    HttpClient client(address.base, key, timeLimitIn("KVATLAS_SERVER_TIMEOUT", usualServerTime));
    if (address.isLoopback)
        client.bypassProxies();
    const std::size_t most = maxInputSize.count() + 1;
    PageReply page{client.getOnce(address.base + std::string(path), most, false, true)};
    // Some releases send /metrics on to /metrics/.
    for (int hop = 0; hop < maxServerRedirects && siteOf(page.reply.redirect) == siteOf(address.base); ++hop)
        page = {client.getOnce(page.reply.redirect, most, false, false), true};
    return page;
}

bool asksForKey(const HttpReply& reply) {
    return reply.status == 401 || reply.status == 403;
}

} // namespace

ServerPage getServerPage(const ServerAddress& address, std::string_view path, const EngineServer* engine) {
    PageReply page = requestPage(address, path, "");
    std::vector<std::string> variables;
    std::vector<std::string> tried;
    for (const EngineFamily* family : engineFamilies()) {
        if (engine != nullptr && engine != &family->server())
            continue;
        variables.emplace_back(family->server().keyVariable());
        if (const std::string key = keyOf(family->server()); !key.empty() && asksForKey(page.reply)) {
            page = requestPage(address, path, key);
            tried.push_back(variables.back());
        }
    }
    HttpReply& reply = page.reply;
    if (!reply.redirect.empty()) {
        const std::string site = siteOf(withoutKeys(reply.redirect));
        return {.fault = site == siteOf(address.base)
                             ? "redirects without end"
                             : fmt::format("redirects to {:.200}, which is not followed", withoutSecrets(site))};
    }
    if (asksForKey(reply)) {
        return {.fault = fmt::format("answers {}{}", reply.status,
                                     page.wasRedirected ? " after a redirect, where no key is sent"
                                     : tried.empty()    ? ": put its API key in " + joined(variables, " or ")
                                                        : " to the key in " + joined(tried, " and "))};
    }
    if (reply.status != 200)
        return {.fault = fmt::format("answers {}", reply.status), .isAbsent = reply.status == 404};
    if (Bytes(reply.body.size()) > maxInputSize)
        throw InputError(fmt::format("{}{} is larger than the limit of {}", address.base, path, toText(maxInputSize)));
    return {.text = withoutKeys(std::move(reply.body))};
}

} // namespace kvatlas
