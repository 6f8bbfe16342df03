// One model's part of the cache that Python's huggingface_hub also keeps:
//
//   models--ORG--NAME/blobs/ETAG              the contents of a file
//                     blobs/ETAG.*.incomplete what one download has of them so far
//                     snapshots/COMMIT/FILE   a link to its blob
//                     refs/BRANCH             the commit that the branch was last seen at
//                     .no_exist/COMMIT/FILE   says that the commit has no such file
//   .locks/models--ORG--NAME/ETAG.lock        held while that blob is written
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace wick::hub {

// Whatever becomes part of a path has passed one of these, so nothing can point out of the cache.
// One name of ASCII letters, digits and "_.-", which starts and ends with neither a dot nor a dash.
bool is_plain_name(std::string_view name);
// Names between slashes, of which none is empty, "." or "..".
bool is_inner_path(std::string_view path);
// Exactly `digits` of lower-case hexadecimal.
bool is_hex(std::string_view text, size_t digits);

// The size of the regular file at `path`, or behind a link there.
std::optional<int64_t> file_size(const std::string& path);

// A few letters that no other process or machine will choose.
std::string unique_name();

class Cache {
 public:
  Cache(const std::string& root, std::string id);

  std::string snapshot(const std::string& commit) const { return folder_ + "/snapshots/" + commit; }
  std::string blob(const std::string& etag) const { return folder_ + "/blobs/" + etag; }
  std::string lock(const std::string& etag) const { return locks_ + '/' + etag + ".lock"; }

  // Empty if the revision has not been seen.
  std::string commit_of(const std::string& revision) const;
  bool is_known_missing(const std::string& commit, const std::string& file) const;
  // These two only help later runs without a network, so they pass over a cache that cannot be written to.
  void remember_commit(const std::string& revision, const std::string& commit) const;
  void remember_missing(const std::string& commit, const std::string& file) const;

  // Makes the blob appear as a file of the commit.
  void link(const std::string& etag, const std::string& commit, const std::string& file) const;

 private:
  std::string folder_;
  std::string locks_;
};

// Makes the folders above `path`.
void make_parents(const std::string& path);

}  // namespace wick::hub
