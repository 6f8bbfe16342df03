// A mock Hub, an empty cache, and an environment that points at nothing else.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <map>
#include <optional>

#include "tests/models/mock_server.h"
#include "tests/support/temp_dir.h"
#include "wick/models/hub.h"

namespace wick::test {

class MockHub {
 public:
  MockHub() {
    for (const char* name : {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "XDG_CACHE_HOME", "HF_TOKEN", "HF_TOKEN_PATH",
                             "HUGGING_FACE_HUB_TOKEN", "HF_HUB_DISABLE_IMPLICIT_TOKEN", "HF_HUB_OFFLINE",
                             "TRANSFORMERS_OFFLINE", "HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"}) {
      set(name, "");
    }
    set("no_proxy", "*");
    set("HF_HOME", home.path());
    set("HF_ENDPOINT", server.url() + "/");
  }
  ~MockHub() {
    for (const auto& [name, value] : before_) value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
  }

  void set(const char* name, const std::string& value) {
    const char* old = std::getenv(name);
    before_.emplace(name, old == nullptr ? std::nullopt : std::optional<std::string>(old));
    setenv(name, value.c_str(), 1);
  }

  hub::Repository open(const std::string& model = "org/net") {
    return hub::Repository(model, {.on_note = [this](const std::string& note) { notes += note; }, .retry_wait = 0.001});
  }

  // The folder whose files are served under an id and a revision.
  std::string published(const std::string& id, const std::string& revision = "main") const {
    const std::string folder = home.path(concat("published/", id, "/resolve/", revision));
    std::filesystem::create_directories(folder);
    return folder;
  }

  // Like some mirrors, it names no commit and no cause for a file that is missing.
  Reply serve_published(const Request& request) const {
    const size_t start = request.text.find('/');
    const std::filesystem::path path =
        home.path("published") + request.text.substr(start, request.text.find(' ', start) - start);
    if (!exists(path)) return {404};
    const std::string commit = "commit-of-" + path.parent_path().filename().string();
    return {200, concat("X-Repo-Commit: ", commit, "\r\n"), read_file(path)};
  }

  TempDir home;
  MockServer server{[this](const Request& request) { return serve_published(request); }};
  std::string notes;

 private:
  std::map<std::string, std::optional<std::string>> before_;
};

}  // namespace wick::test
