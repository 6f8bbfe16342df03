// Opens libcurl on first use: linked directly, it and its thirty libraries would add 10 ms to every start.
#include "formats/hub/http.h"

#include <curl/curl.h>
#include <dlfcn.h>

#include <charconv>
#include <cmath>
#include <exception>
#include <memory>

#include "data/image/listing.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/system.h"

namespace wick::hub {
namespace {

#ifdef __APPLE__
constexpr const char* kLibrary = "libcurl.4.dylib";
#else
constexpr const char* kLibrary = "libcurl.so.4";
#endif

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is the name of a member
#define WICK_CURL_FUNCTION(name) decltype(&curl_##name) name = find<decltype(&curl_##name)>("curl_" #name)

struct Curl {
  template <class Function>
  Function find(const char* name) {
    void* address = library == nullptr ? nullptr : dlsym(library, name);
    if (address == nullptr) library = nullptr;
    return reinterpret_cast<Function>(address);
  }

  void* library = dlopen(kLibrary, RTLD_NOW | RTLD_LOCAL);
  WICK_CURL_FUNCTION(global_init);
  WICK_CURL_FUNCTION(easy_init);
  WICK_CURL_FUNCTION(easy_reset);
  WICK_CURL_FUNCTION(easy_setopt);
  WICK_CURL_FUNCTION(easy_perform);
  WICK_CURL_FUNCTION(easy_getinfo);
  WICK_CURL_FUNCTION(easy_strerror);
  WICK_CURL_FUNCTION(easy_cleanup);
  WICK_CURL_FUNCTION(slist_append);
  WICK_CURL_FUNCTION(slist_free_all);
  bool ready = library != nullptr && global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
};

const Curl& curl() {
  static const Curl functions;
  return functions;
}

// "https://host:port" in lower case.
std::string origin(std::string_view url) {
  return data::lower_case(url.substr(0, url.find_first_of("/?#", url.find("://") + 3)));
}

// What libcurl's callbacks fill in. An exception must not cross its C frames, so it waits here.
struct Transfer {
  const Connection::Receiver* receive;
  Response response{};
  std::exception_ptr error{};

  void take_header(std::string_view line) {
    if (line.starts_with("HTTP/")) {  // a proxy's answer may come first
      response = {};
      line.remove_prefix(line.find(' ') + 1);
      std::from_chars(line.data(), line.data() + line.size(), response.status);
    } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      std::string value(line.substr(colon + 1));
      value.erase(0, value.find_first_not_of(" \t\r\n"));
      value.erase(value.find_last_not_of(" \t\r\n") + 1);
      response.headers[data::lower_case(line.substr(0, colon))] = value;
    }
  }

  void take_body(std::string_view bytes) {
    if (receive != nullptr && response.status / 100 == 2) (*receive)(response, bytes);
  }

  template <void (Transfer::*kTake)(std::string_view)>
  static size_t callback(char* bytes, size_t /*one*/, size_t count, void* transfer) {
    Transfer& self = *static_cast<Transfer*>(transfer);
    try {
      (self.*kTake)({bytes, count});
      return count;
    } catch (...) {
      self.error = std::current_exception();
      return count + 1;  // any other count stops the transfer
    }
  }
};

// libcurl finds the proxy variables by itself.
void apply_settings(CURL* handle, const Settings& settings, bool downloads) {
  const auto set = [&](CURLoption option, auto value) { curl().easy_setopt(handle, option, value); };
  const double seconds = downloads ? settings.download_timeout : settings.etag_timeout;
  const long milliseconds = std::lround(std::ceil(seconds * 1000));
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_USERAGENT, concat("wick/", version()).c_str());
  set(CURLOPT_CONNECTTIMEOUT_MS, milliseconds);
  if (downloads) {
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, std::lround(std::ceil(seconds)));
  } else {
    set(CURLOPT_NOBODY, 1L);
    set(CURLOPT_TIMEOUT_MS, milliseconds);
  }
  if (!settings.ca_file.empty()) set(CURLOPT_CAINFO, settings.ca_file.c_str());
  if (!settings.ca_folder.empty()) set(CURLOPT_CAPATH, settings.ca_folder.c_str());
}

}  // namespace

std::string Response::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

int64_t Response::number(const std::string& name) const {
  const std::string text = header(name);
  int64_t value = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() && value >= 0 ? value : -1;
}

Connection::~Connection() {
  if (handle_ != nullptr) curl().easy_cleanup(handle_);
}

bool Connection::is_endpoint(const std::string& url) const { return origin(url) == origin(settings_.endpoint); }

std::string Connection::host() const {
  const std::string address = origin(settings_.endpoint);
  return printable(address.substr(address.find_last_of("/@") + 1));
}

std::string Connection::describe(const Response& response) const {
  std::string text = response.failure;
  if (text.empty()) {
    const std::string remark = response.header("x-error-message");
    text = concat("HTTP ", response.status, remark.empty() ? "" : ", ", remark);
  }
  const std::string& token = settings_.token;
  for (size_t at = 0; !token.empty() && (at = text.find(token, at)) != std::string::npos; at += 3) {
    text.replace(at, token.size(), "***");
  }
  return printable(text.substr(0, 300));
}

Response Connection::send(const std::string& url, int64_t offset, const Receiver* receive) {
  if (!url.starts_with("https://") && !(url.starts_with("http://") && settings_.endpoint.starts_with("http://"))) {
    return {.failure = "refused a redirect to an address that is not HTTPS"};
  }
  if (!curl().ready) return {.failure = "downloads need libcurl, which is not installed (Debian's libcurl4)"};
  if (handle_ == nullptr) handle_ = curl().easy_init();
  if (handle_ == nullptr) return {.failure = "libcurl cannot start"};

  // Sizes and checksums are those of the file itself, so it must not be compressed on the way.
  const std::unique_ptr<curl_slist, decltype(Curl::slist_free_all)> headers(
      curl().slist_append(nullptr, "Accept-Encoding: identity"), curl().slist_free_all);
  if (!headers) throw OutOfMemory("out of memory for a request");
  if (!settings_.token.empty() && is_endpoint(url)) {
    curl().slist_append(headers.get(), concat("Authorization: Bearer ", settings_.token).c_str());
  }
  Transfer transfer{receive};
  char cause[CURL_ERROR_SIZE] = "";
  const auto set = [&](CURLoption option, auto value) { curl().easy_setopt(handle_, option, value); };
  apply_settings(handle_, settings_, receive != nullptr);
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_HTTPHEADER, headers.get());
  if (offset > 0) set(CURLOPT_RANGE, concat(offset, '-').c_str());
  set(CURLOPT_ERRORBUFFER, &cause[0]);
  set(CURLOPT_HEADERFUNCTION, &Transfer::callback<&Transfer::take_header>);
  set(CURLOPT_HEADERDATA, &transfer);
  set(CURLOPT_WRITEFUNCTION, &Transfer::callback<&Transfer::take_body>);
  set(CURLOPT_WRITEDATA, &transfer);

  const CURLcode code = curl().easy_perform(handle_);
  const char* redirect = nullptr;
  if (code == CURLE_OK) curl().easy_getinfo(handle_, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) transfer.response.redirect = redirect;
  curl().easy_reset(handle_);  // which forgets the locals above, and keeps the connection open
  if (transfer.error) std::rethrow_exception(transfer.error);
  if (code != CURLE_OK) transfer.response.failure = cause[0] != '\0' ? cause : curl().easy_strerror(code);
  transfer.response.is_broken = code != CURLE_OK && code != CURLE_URL_MALFORMAT &&
                                code != CURLE_PEER_FAILED_VERIFICATION && code != CURLE_SSL_CACERT_BADFILE;
  return transfer.response;
}

std::string escape_url(std::string_view text, std::string_view kept) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string escaped;
  for (const char byte : text) {
    const bool is_plain = (byte >= '0' && byte <= '9') || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') ||
                          byte == '-' || byte == '.' || byte == '_' || byte == '~';
    if (is_plain || kept.find(byte) != std::string_view::npos) {
      escaped += byte;
    } else {
      escaped += {'%', kDigits[byte >> 4 & 15], kDigits[byte & 15]};
    }
  }
  return escaped;
}

}  // namespace wick::hub
