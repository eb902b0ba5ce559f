#include "source/hub/http.h"

#include "base/scan.h"
#include "base/text.h"

#include <cstdlib>
#include <curl/curl.h>
#include <dlfcn.h>
#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr int maxRedirects = 8;
constexpr std::size_t maxHeaders = 256;

template <typename Function>
Function* curlFunction(const char* name) {
    static void* const library = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
    void* function = library != nullptr ? dlsym(library, name) : nullptr;
    if (function == nullptr)
        throw NetworkError("libcurl.so.4 is not installed (Debian has it in libcurl4)");
    return reinterpret_cast<Function*>(function);
}

#define KVATLAS_CURL(name) curlFunction<decltype(name)>(#name)

struct Download {
    HttpReply reply;
    std::size_t most = 0;
};

std::size_t receiveBody(char* data, std::size_t /*unit*/, std::size_t size, void* target) {
    auto& [reply, most] = *static_cast<Download*>(target);
    const std::size_t taken = std::min(size, most - reply.body.size());
    reply.body.append(data, taken);
    return taken;
}

std::size_t receiveHeader(char* data, std::size_t /*unit*/, std::size_t size, void* target) {
    const std::string_view line(data, size);
    if (auto& headers = static_cast<Download*>(target)->reply.headers; headers.size() < maxHeaders)
        headers[scan::lowered(line.substr(0, line.find(':')))] = scan::trimmed(scan::after(line, ":"));
    return size;
}

} // namespace

std::string siteOf(std::string_view url) {
    return scan::lowered(url.substr(0, url.find_first_of("/?#\\", url.find("://") + 3)));
}

std::chrono::milliseconds timeLimitIn(const char* variable, std::chrono::seconds usual) {
    const char* given = std::getenv(variable);
    if (given == nullptr || *given == '\0')
        return usual;
    const double seconds = parseFinite(given).value_or(0);
    if (seconds <= 0 || seconds > 3600)
        throw InputError(fmt::format("{}: expected seconds, up to 3600, not \"{:.40}\"", variable, given));
    return std::chrono::milliseconds(static_cast<long>(seconds * 1000));
}

struct HttpClient::Session {
    std::unique_ptr<CURL, void (*)(CURL*)> handle{KVATLAS_CURL(curl_easy_init)(), KVATLAS_CURL(curl_easy_cleanup)};

    void set(CURLoption option, auto value) const { KVATLAS_CURL(curl_easy_setopt)(handle.get(), option, value); }
};

HttpClient::HttpClient(const std::string& home, std::string token, std::chrono::milliseconds limit)
    : m_session(std::make_unique<Session>()),
      m_home(siteOf(home)),
      m_token(std::move(token)),
      m_limit(limit),
      m_deadline(std::chrono::steady_clock::now() + limit) {
    m_session->set(CURLOPT_USERAGENT, "kvatlas/" KVATLAS_VERSION);
    m_session->set(CURLOPT_NOSIGNAL, 1L);
    m_session->set(CURLOPT_WRITEFUNCTION, receiveBody);
    m_session->set(CURLOPT_HEADERFUNCTION, receiveHeader);
    for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
        if (const char* path = std::getenv(variable); path != nullptr && *path != '\0')
            m_session->set(CURLOPT_CAINFO, path);
    }
}

HttpClient::~HttpClient() = default;

void HttpClient::bypassProxies() {
    m_session->set(CURLOPT_PROXY, "");
}

HttpReply HttpClient::getOnce(const std::string& url, std::size_t most, bool asksForRange, bool sendsToken) {
    const std::string site = siteOf(url);
    if (!site.starts_with("https://") && !site.starts_with("http://"))
        throw NetworkError("the address is neither http:// nor https://");
    const std::string authorization = fmt::format("Authorization: Bearer {}", m_token);
    const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
        sendsToken && site == m_home && !m_token.empty()
            ? KVATLAS_CURL(curl_slist_append)(nullptr, authorization.c_str())
            : nullptr,
        KVATLAS_CURL(curl_slist_free_all));
    const auto left =
        std::chrono::duration_cast<std::chrono::milliseconds>(m_deadline - std::chrono::steady_clock::now());
    const std::string range = fmt::format("0-{}", most - 1);
    Download download{.most = most};
    m_session->set(CURLOPT_URL, url.c_str());
    m_session->set(CURLOPT_HTTPHEADER, headers.get());
    m_session->set(CURLOPT_RANGE, asksForRange ? range.c_str() : nullptr);
    m_session->set(CURLOPT_TIMEOUT_MS, std::max<long>(left.count(), 1));
    m_session->set(CURLOPT_WRITEDATA, &download);
    m_session->set(CURLOPT_HEADERDATA, &download);
    const CURLcode code = KVATLAS_CURL(curl_easy_perform)(m_session->handle.get());
    if (code == CURLE_OPERATION_TIMEDOUT)
        throw NetworkError(fmt::format("timed out after {} s", static_cast<double>(m_limit.count()) / 1000));
    if (code != CURLE_OK && code != CURLE_WRITE_ERROR)
        throw NetworkError(KVATLAS_CURL(curl_easy_strerror)(code));
    HttpReply& reply = download.reply;
    KVATLAS_CURL(curl_easy_getinfo)(m_session->handle.get(), CURLINFO_RESPONSE_CODE, &reply.status);
    char* target = nullptr;
    KVATLAS_CURL(curl_easy_getinfo)(m_session->handle.get(), CURLINFO_REDIRECT_URL, &target);
    reply.redirect = target != nullptr ? target : "";
    return std::move(reply);
}

HttpReply HttpClient::get(std::string url, std::size_t most, bool asksForRange) {
    // Redirects are followed here, so that where the token goes does not depend on libcurl's version.
    for (int hop = 0; hop <= maxRedirects; ++hop) {
        HttpReply reply = getOnce(url, most, asksForRange, true);
        if (reply.redirect.empty())
            return reply;
        url = reply.redirect;
    }
    throw NetworkError("it redirects without end");
}

} // namespace kvatlas
