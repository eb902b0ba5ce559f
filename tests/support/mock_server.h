#pragma once

#include <arpa/inet.h>
#include <array>
#include <fmt/core.h>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <thread>
#include <unistd.h>

namespace kvatlas::test {

/// Serves one page at /metrics, on a free port of the loopback address.
class MockServer {
public:
    explicit MockServer(std::string page) : m_page(std::move(page)), m_socket(socket(AF_INET, SOCK_STREAM, 0)) {
        sockaddr_in place{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        auto* name = reinterpret_cast<sockaddr*>(&place);
        socklen_t size = sizeof place;
        if (bind(m_socket, name, size) != 0 || listen(m_socket, 8) != 0 || getsockname(m_socket, name, &size) != 0)
            throw std::runtime_error("cannot listen on the loopback address");
        m_address = fmt::format("http://127.0.0.1:{}", ntohs(place.sin_port));
        m_thread = std::thread([this] {
            for (int client = 0; (client = accept(m_socket, nullptr, nullptr)) >= 0; close(client))
                answer(client);
        });
    }
    ~MockServer() {
        shutdown(m_socket, SHUT_RDWR);
        m_thread.join();
        close(m_socket);
    }
    MockServer(const MockServer&) = delete;
    MockServer& operator=(const MockServer&) = delete;

    [[nodiscard]] const std::string& address() const { return m_address; }
    /// Without one it hangs up on every client.
    void setPage(std::optional<std::string> page) {
        const std::scoped_lock lock(m_mutex);
        m_page = std::move(page);
    }

private:
    void answer(int client) {
        std::array<char, 4096> request{};
        const bool isKnown = read(client, request.data(), request.size() - 1) > 0 &&
                             std::string_view(request.data()).starts_with("GET /metrics ");
        const std::scoped_lock lock(m_mutex);
        if (!m_page)
            return;
        const std::string reply = fmt::format("HTTP/1.1 {}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{}",
                                              isKnown ? "200 OK" : "404 Not Found", m_page->size(), *m_page);
        send(client, reply.data(), reply.size(), MSG_NOSIGNAL);
    }

    std::mutex m_mutex;
    std::optional<std::string> m_page;
    int m_socket;
    std::string m_address;
    std::thread m_thread;
};

} // namespace kvatlas::test
