// Sorts out the entries of a folder by their names and, where a name does not tell, by their first bytes.
#include "data/image/listing.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>

#include "data/image/decoders.h"
#include "data/image/image_source.h"
#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::data {
namespace {

constexpr std::string_view kImageExtensions[] = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp"};
constexpr std::string_view kSystemNames[] = {
    "__macosx", "thumbs.db", "desktop.ini", "@eadir", "lost+found", "$recycle.bin", "system volume information"};

Entry::Kind kind_by_content(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) return Entry::Kind::kOther;
  char start[kSignatureBytes];
  const std::string_view format = image_format({start, std::fread(start, 1, sizeof start, file.get())});
  if (format.empty()) return Entry::Kind::kOther;
  return is_decodable(format) ? Entry::Kind::kImage : Entry::Kind::kUnsupportedImage;
}

Entry describe(const std::filesystem::path& path) {
  Entry entry{.name = path.filename(), .path = path};
  const std::string name = lower_case(entry.name);
  if (name.starts_with('.') || std::count(std::begin(kSystemNames), std::end(kSystemNames), name) != 0) {
    entry.kind = Entry::Kind::kHidden;
    return entry;
  }
  const bool named_as_image = std::any_of(std::begin(kImageExtensions), std::end(kImageExtensions),
                                          [&](std::string_view extension) { return name.ends_with(extension); });
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) {
    const std::string cause = std::generic_category().message(errno);
    if (named_as_image) fail(printable(entry.path), "cannot open: ", cause);
    return entry;
  }
  entry.bytes = status.st_size;
  entry.identity = {status.st_dev, status.st_ino};
  if (S_ISDIR(status.st_mode)) entry.kind = Entry::Kind::kFolder;
  if (S_ISREG(status.st_mode)) entry.kind = named_as_image ? Entry::Kind::kImage : kind_by_content(entry.path);
  return entry;
}

}  // namespace

std::vector<Entry> list_folder(const std::string& folder) {
  if (folder.find('\0') != std::string::npos) fail(printable(folder), "a path cannot hold a NUL");
  std::vector<Entry> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator next(folder, error), end; !error && next != end; next.increment(error)) {
    entries.push_back(describe(next->path()));
  }
  if (error) fail(folder.empty() ? quote(folder) : printable(folder), "cannot open the folder: ", error.message());
  std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) { return a.name < b.name; });
  return entries;
}

std::vector<Entry> only(const std::vector<Entry>& entries, Entry::Kind kind) {
  std::vector<Entry> chosen;
  for (const Entry& entry : entries) {
    if (entry.kind == kind) chosen.push_back(entry);
  }
  return chosen;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

void note_ignored(std::vector<std::string>& notes, const std::string& folder, const std::vector<std::string>& names,
                  std::string_view noun, std::string_view why) {
  if (names.empty()) return;
  notes.push_back(concat(printable(folder), ": ignored ", names.size(), ' ', noun, names.size() == 1 ? "" : "s",
                         why.empty() ? "" : " ", why, ": ", list_some(names)));
}

}  // namespace wick::data
