#pragma once

#include "base/errors.h"

#include <chrono>
#include <map>
#include <memory>
#include <string>

namespace kvatlas {

/// No answer came: the host is unknown, unreachable, not trusted or too slow.
struct NetworkError : InputError {
    using InputError::InputError;
};

struct HttpReply {
    long status = 0;
    std::map<std::string, std::string> headers; ///< With their names in lower case.
    std::string body;
    std::string redirect; ///< Where it sends us on to, if that was not followed.
};

/// "https://host:port"
[[nodiscard]] std::string siteOf(std::string_view url);

/// The seconds that a variable of this process gives, if it is set. Throws InputError.
[[nodiscard]] std::chrono::milliseconds timeLimitIn(const char* variable, std::chrono::seconds usual);

/// Fetches through libcurl, which is loaded only now, as linking it would triple the program's start-up time. Proxies
/// come from the usual variables.
class HttpClient {
public:
    /// The token goes only to the scheme, host and port of `home`. All requests share the time limit.
    HttpClient(const std::string& home, std::string token, std::chrono::milliseconds limit);
    ~HttpClient();

    /// Follows redirects, and stops after `most` bytes even if the server sends more. Throws NetworkError.
    [[nodiscard]] HttpReply get(std::string url, std::size_t most, bool asksForRange);
    /// The same without following a redirect. The token is sent only if `sendsToken`.
    [[nodiscard]] HttpReply getOnce(const std::string& url, std::size_t most, bool asksForRange, bool sendsToken);

    void bypassProxies();

private:
    struct Session;

    std::unique_ptr<Session> m_session;
    std::string m_home;
    std::string m_token;
    std::chrono::milliseconds m_limit;
    std::chrono::steady_clock::time_point m_deadline;
};

} // namespace kvatlas
