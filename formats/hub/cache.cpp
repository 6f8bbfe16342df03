// Reads and writes the cache's references and links, each in one atomic step.
#include "formats/hub/cache.h"

#include <algorithm>
#include <filesystem>
#include <random>

#include "formats/folder.h"
#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/quote.h"

namespace wick::hub {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLongestName = 128;

bool is_word_character(char letter) {
  return (letter >= '0' && letter <= '9') || ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z') || letter == '_';
}

void write_if_possible(const std::string& path, std::string_view text) {
  try {
    make_parents(path);
    write_file(path, text);
  } catch (const Error&) {
    return;
  }
}

}  // namespace

bool is_plain_name(std::string_view name) {
  const auto is_allowed = [](char letter) { return is_word_character(letter) || letter == '.' || letter == '-'; };
  return !name.empty() && name.size() <= kLongestName && is_word_character(name.front()) &&
         is_word_character(name.back()) && std::all_of(name.begin(), name.end(), is_allowed);
}

bool is_inner_path(std::string_view path) {
  const std::string fenced = concat('/', path, '/');
  const auto has = [&](const char* part) { return fenced.find(part) != std::string::npos; };
  return !has("//") && !has("/./") && !has("/../") && !has("\\") && printable(path) == path;
}

bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::optional<int64_t> file_size(const std::string& path) {
  std::error_code error;
  const auto size = static_cast<int64_t>(fs::file_size(path, error));
  return error ? std::nullopt : std::optional(size);
}

void make_parents(const std::string& path) { make_folder(fs::path(path).parent_path()); }

std::string unique_name() {
  std::random_device source;
  return concat("wick-", uint64_t{source()} << 32 | source());
}

Cache::Cache(const std::string& root, std::string id) {
  if (const size_t slash = id.find('/'); slash != std::string::npos) id.replace(slash, 1, "--");
  folder_ = path_in(root, "models--" + id);
  locks_ = path_in(root, ".locks/models--" + id);
}

std::string Cache::commit_of(const std::string& revision) const {
  if (is_hex(revision, 40)) return revision;
  const std::string path = folder_ + "/refs/" + revision;
  if (file_size(path).value_or(kLongestName + 1) > static_cast<int64_t>(kLongestName)) return {};
  std::string commit = read_file(path);
  commit.erase(commit.find_last_not_of(" \r\n") + 1);
  return is_plain_name(commit) ? commit : "";
}

bool Cache::is_known_missing(const std::string& commit, const std::string& file) const {
  return exists(concat(folder_, "/.no_exist/", commit, '/', file));
}

void Cache::remember_commit(const std::string& revision, const std::string& commit) const {
  if (commit_of(revision) != commit) write_if_possible(folder_ + "/refs/" + revision, commit);
}

void Cache::remember_missing(const std::string& commit, const std::string& file) const {
  if (!is_known_missing(commit, file)) write_if_possible(concat(folder_, "/.no_exist/", commit, '/', file), "");
}

void Cache::link(const std::string& etag, const std::string& commit, const std::string& file) const {
  const std::string path = concat(snapshot(commit), '/', file);
  make_parents(path);
  std::string target = "../../blobs/" + etag;  // relative, so that the cache can be moved
  for (auto depth = std::count(file.begin(), file.end(), '/'); depth > 0; --depth) target.insert(0, "../");

  const std::string temporary = concat(folder_, "/.", unique_name());
  std::error_code error;
  fs::create_symlink(target, temporary, error);
  if (error) fs::copy_file(blob(etag), temporary, error);  // some file systems have no links
  if (!error) fs::rename(temporary, path, error);
  if (!error) return;
  std::error_code ignored;
  fs::remove(temporary, ignored);
  fail(printable(path), "cannot write: ", error.message());
}

}  // namespace wick::hub
