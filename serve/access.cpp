// Checks the key, or else the headers that a browser sets and a page cannot.
#include "serve/access.h"

#include <arpa/inet.h>
#include <strings.h>

namespace wick::serve {
namespace {

// It takes as long wherever the first difference is.
bool is_same_secret(std::string_view given, std::string_view secret) {
  size_t difference = given.size() ^ secret.size();
  for (size_t i = 0; i < given.size(); ++i)
    difference |= static_cast<unsigned char>(given[i] ^ secret[i % secret.size()]);
  return difference == 0;
}

bool is_same_name(std::string_view a, std::string_view b) {
  return a.size() == b.size() && strncasecmp(a.data(), b.data(), a.size()) == 0;
}

bool is_loopback_address(const std::string& text) {
  constexpr uint8_t kLoopbackNet = 127;
  in6_addr address{};
  if (text.find('\0') != std::string::npos) return false;
  if (inet_pton(AF_INET, text.c_str(), &address) == 1) return address.s6_addr[0] == kLoopbackNet;
  return inet_pton(AF_INET6, text.c_str(), &address) == 1 &&
         (IN6_IS_ADDR_LOOPBACK(&address) || (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[12] == kLoopbackNet));
}

// Any port will do, since a tunnel may lead here from another.
bool is_local(std::string_view host, std::string_view own_host) {
  const size_t colon = host.find_last_not_of("0123456789");
  if (colon != std::string_view::npos && host[colon] == ':') host = host.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.ends_with('.')) host.remove_suffix(1);
  return is_same_name(host, "localhost") || is_same_name(host, own_host) || is_loopback_address(std::string(host));
}

}  // namespace

void require_key(const HttpRequest& request, std::string_view key) {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string given = request.header("Authorization").value_or("");
  if (!is_same_name(given.substr(0, kScheme.size()), kScheme) || !is_same_secret(given.substr(kScheme.size()), key))
    refuse(kUnauthorized, "the request needs the header \"Authorization: Bearer\" with the server's API key");
}

void refuse_web_pages(const HttpRequest& request, std::string_view own_host) {
  // Any page can post to a local port. Browsers name the page's origin.
  if (request.header("Origin")) refuse(kForbidden, "a server with no API key does not answer web pages");
  // By DNS rebinding a page can also point its own name at this machine, and then only the Host gives it away. A server
  // that listens on a network is open to all anyway, under names that it cannot know.
  if (!is_loopback_address(request.server_address)) return;
  for (const std::string& host : request.hosts) {
    if (!is_local(host, own_host))
      refuse(kForbidden, "a local server with no API key answers to localhost alone, not to the host ", quote(host));
  }
}

}  // namespace wick::serve
