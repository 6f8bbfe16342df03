// Reads and checks the Hub's environment variables and the token file.
#include "formats/hub/settings.h"

#include <strings.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <initializer_list>

#include "formats/folder.h"
#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/quote.h"

namespace wick::hub {
namespace {

using Names = std::initializer_list<const char*>;

constexpr double kDefaultTimeout = 10;
constexpr double kLongestTimeout = 1e6;
constexpr int64_t kLargestTokenFile = 65536;

// The first that is set and not empty.
std::string variable(Names names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return {};
}

bool is_on(Names names) {
  const std::string value = variable(names);
  const auto is = [&](const char* word) { return strcasecmp(value.c_str(), word) == 0; };
  return is("1") || is("on") || is("yes") || is("true");
}

// Files of settings and service managers leave a tilde as it is. The result is empty if that leads nowhere.
std::string path_variable(Names names, const std::string& fallback) {
  std::string path = variable(names);
  if (path.empty()) path = fallback;
  if (path != "~" && !path.starts_with("~/")) return path;
  const std::string home = variable({"HOME"});
  return home.empty() ? "" : home + path.substr(1);
}

std::string inside(const std::string& folder, const char* name) { return folder.empty() ? "" : path_in(folder, name); }

double timeout(const char* name) {
  const std::string text = variable({name});
  double seconds = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
  if (!text.empty() && (error != std::errc() || end != text.data() + text.size() || !(seconds >= 0))) {
    fail(name, "expected a number of seconds, not ", quote(text));
  }
  return seconds == 0 ? kDefaultTimeout : std::min(seconds, kLongestTimeout);
}

std::string read_token(const std::string& file) {
  if (is_on({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return {};
  std::string source = "HF_TOKEN";
  std::string token = variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  if (std::error_code error; token.empty() && std::filesystem::is_regular_file(file, error)) {
    source = printable(file);
    token = read_file(file, kLargestTokenFile);
    if (token.starts_with("\xEF\xBB\xBF")) token.erase(0, 3);
  }
  token.erase(0, token.find_first_not_of(" \t\r\n"));
  token.erase(token.find_last_not_of(" \t\r\n") + 1);
  // A line break would end the request's header and begin another.
  if (std::any_of(token.begin(), token.end(), [](unsigned char byte) { return byte <= ' ' || byte > '~'; })) {
    fail(source, "a token is one word of plain ASCII, and this one is not");
  }
  return token;
}

std::string read_endpoint() {
  std::string endpoint = variable({"HF_ENDPOINT"});
  if (endpoint.empty()) return "https://huggingface.co";
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  // The value is not shown, since it may hold a password.
  if (!endpoint.starts_with("https://") && !endpoint.starts_with("http://")) {
    fail("HF_ENDPOINT", "expected an address that starts with https:// or http://");
  }
  return endpoint;
}

}  // namespace

Settings read_settings() {
  const std::string home =
      path_variable({"HF_HOME"}, inside(path_variable({"XDG_CACHE_HOME"}, "~/.cache"), "huggingface"));
  const std::string cache = path_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, inside(home, "hub"));
  if (cache.empty()) fail("HF_HOME", "set it to a folder for downloads, since HOME is not set");
  const bool offline = is_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"});
  return {.endpoint = read_endpoint(),
          .cache = cache,
          .token = offline ? "" : read_token(path_variable({"HF_TOKEN_PATH"}, inside(home, "token"))),
          .offline = offline,
          .etag_timeout = timeout("HF_HUB_ETAG_TIMEOUT"),
          .download_timeout = timeout("HF_HUB_DOWNLOAD_TIMEOUT"),
          .ca_file = variable({"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}),
          .ca_folder = variable({"SSL_CERT_DIR"})};
}

}  // namespace wick::hub
