// Resolves paths before it trusts them, so that neither ".." nor a link leads out.
#include "serve/adapter_folder.h"

#include <sys/stat.h>

#include <filesystem>
#include <set>

#include "formats/folder.h"
#include "serve/refusal.h"

namespace wick::serve {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostBound = 4096;
constexpr size_t kLongestPath = 4096;

// Empty unless it is a regular file: reading a pipe would block.
std::string stamp_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return "";
  return concat(" ", status.st_ino, " ", status.st_size, " ", status.st_ctim.tv_sec, " ", status.st_ctim.tv_nsec);
}

}  // namespace

AdapterFolder::AdapterFolder(const std::string& folder) {
  if (folder.empty()) return;
  std::error_code error;
  named_root_ = path_in(fs::absolute(folder, error).lexically_normal().string(), "");
  root_ = path_in(fs::canonical(folder, error).string(), "");
  if (error || !fs::is_directory(root_, error)) fail(printable(folder), "there is no such folder of adapters");
  if (exists(root_ + kAdapterConfigFile)) fail(printable(folder), "this is one adapter; name the folder that holds it");
}

std::optional<AdapterSource> AdapterFolder::at(const std::string& path) const {
  if (root_.empty() || path.size() > kLongestPath || path.find('\0') != std::string::npos) return {};
  // A path that goes out and comes back in would tell the client what is out there.
  const fs::path whole = fs::path(root_) / path;
  for (const fs::path& part : whole) {
    if (part == "..") return {};
  }
  if (!whole.string().starts_with(root_) && !whole.string().starts_with(named_root_)) return {};
  std::error_code error;
  const std::string folder = fs::canonical(whole, error).string();
  if (error || !folder.starts_with(root_)) return {};
  const std::string config = stamp_of(path_in(folder, kAdapterConfigFile));
  const std::string weights = stamp_of(path_in(folder, kAdapterWeightsFile));
  if (config.empty() || weights.empty()) return {};
  return AdapterSource{concat(folder, config, weights), folder};
}

std::optional<AdapterSource> AdapterFolder::find(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  if (const auto found = bound_.find(name); found != bound_.end()) return at(found->second);
  return name.starts_with('.') || name.find('/') != std::string::npos ? std::nullopt : at(name);
}

std::vector<std::string> AdapterFolder::names() const {
  std::set<std::string> all;
  std::error_code error;
  for (fs::directory_iterator it(root_, error); !error && it != fs::directory_iterator(); it.increment(error)) {
    if (find(it->path().filename())) all.insert(it->path().filename());
  }
  const std::lock_guard lock(mutex_);
  for (const auto& entry : bound_) all.insert(entry.first);
  return {all.begin(), all.end()};
}

bool AdapterFolder::is_bound(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  return bound_.contains(name);
}

void AdapterFolder::bind(const std::string& name, const AdapterSource& source) {
  const std::lock_guard lock(mutex_);
  if (bound_.size() >= kMostBound && !bound_.contains(name))
    reject("there are ", kMostBound, " named adapters already; unload one");
  bound_[name] = source.folder;
}

bool AdapterFolder::unbind(const std::string& name) {
  const std::lock_guard lock(mutex_);
  return bound_.erase(name) > 0;
}

std::string AdapterFolder::hide_path(std::string message) const {
  const std::string shown = printable(root_);
  for (size_t at = 0; shown.size() > 1 && (at = message.find(shown, at)) != std::string::npos;)
    message.erase(at, shown.size());
  return message;
}

}  // namespace wick::serve
