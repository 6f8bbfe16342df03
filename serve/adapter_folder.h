// Turns the names that clients use into adapters inside one folder, and never into anything else.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace wick::serve {

// An adapter as a request found it.
struct AdapterSource {
  std::string key;       // its name in the model. For one on disk, it changes when its files do.
  std::string folder{};  // empty for one that the model has anyway, and for the bare base
};

// Any thread may use it.
class AdapterFolder {
 public:
  // With no folder there are no adapters.
  explicit AdapterFolder(const std::string& folder);

  // By a name that bind() was given, or else by the name of a folder.
  std::optional<AdapterSource> find(const std::string& name) const;
  // By a path, which is relative to the folder or lies within it.
  std::optional<AdapterSource> at(const std::string& path) const;
  std::vector<std::string> names() const;

  bool is_bound(const std::string& name) const;
  void bind(const std::string& name, const AdapterSource& source);
  // Whether the name was bound.
  bool unbind(const std::string& name);

  // The message without the server's own path.
  std::string hide_path(std::string message) const;

 private:
  std::string root_;        // canonical, with a final slash
  std::string named_root_;  // absolute, with its links
  mutable std::mutex mutex_;
  std::map<std::string, std::string> bound_;
};

}  // namespace wick::serve
