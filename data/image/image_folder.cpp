// Reads a folder per class, and accounts for everything in it that is not an example.
#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>

#include "data/image/decoders.h"
#include "data/image/image_source.h"
#include "data/image/listing.h"
#include "data/text/unicode.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "runtime/utf8.h"

namespace wick::data {
namespace {

struct ImageFile {
  std::string path;
  uint32_t checksum;
};

class FileSource final : public ImageSource {
 public:
  explicit FileSource(std::vector<ImageFile> files) : files_(std::move(files)) {}

  Bitmap image(int64_t number) const override { return reduced(number, 0).pixels; }
  Picture reduced(int64_t number, int64_t short_side) const override {
    Picture picture = read_picture(files_[number].path, kMaxPixels, short_side);
    if (!picture.doubt.empty() && !has_16_bit_data()) fail(printable(files_[number].path), picture.doubt);
    return picture;
  }
  uint32_t checksum(int64_t number) const override { return files_[number].checksum; }
  bool is_folder() const override { return true; }

 private:
  // Whether as many 16-bit pictures use their range as do not. Then the latter are simply dark.
  bool has_16_bit_data() const {
    constexpr size_t kMostSampled = 256;
    const std::scoped_lock lock(mutex_);
    if (has_16_bit_data_) return *has_16_bit_data_;
    int full = 0;
    int doubtful = 0;
    const size_t count = std::min(files_.size(), kMostSampled);
    for (size_t i = 0; i < count; ++i) {
      try {
        const Picture picture = read_picture(files_[i * files_.size() / count].path);
        full += picture.fills_16_bits ? 1 : 0;
        doubtful += picture.doubt.empty() ? 0 : 1;
      } catch (const OutOfMemory&) {
        throw;
      } catch (const Error&) {
        continue;  // it is reported when it is asked for
      }
    }
    return has_16_bit_data_.emplace(full >= std::max(doubtful, 1));
  }

  std::vector<ImageFile> files_;
  mutable std::mutex mutex_;
  mutable std::optional<bool> has_16_bit_data_;
};

// macOS stores accents apart from their letters and other systems do not, yet a class must be the same on all of them.
std::string class_name(const std::string& folder_name) {
  if (!is_utf8(folder_name)) return printable(folder_name);
  const std::string name = normalize(folder_name);
  return name.empty() ? folder_name : name;
}

class FolderWalk {
 public:
  explicit FolderWalk(const std::string& root) : root_(root) {
    for (const Entry& entry : list_folder(root)) {
      if (entry.kind == Entry::Kind::kFolder) {
        add_class(entry);
      } else {
        ignored_[entry.kind].push_back(entry.name);
      }
    }
  }

  ImageDataset::State finish() {
    if (classes_.empty()) explain_emptiness();
    std::vector<ImageFile> all;
    ImageDataset::State state{.path = root_};
    for (auto& [name, files] : classes_) {
      state.labels.insert(state.labels.end(), files.size(), std::ssize(state.classes));
      state.classes.push_back(name);
      std::move(files.begin(), files.end(), std::back_inserter(all));
    }
    state.source = std::make_shared<FileSource>(std::move(all));
    note_ignored(state.notes, root_, ignored_[Entry::Kind::kUnsupportedImage], "image",
                 "in another format than JPEG, PNG or WebP");
    note_ignored(state.notes, root_, ignored_[Entry::Kind::kImage], "image", "outside the class folders");
    note_ignored(state.notes, root_, empty_, "folder", "with no images");
    note_ignored(state.notes, root_, loops_, "link", "back to a folder above");
    note_ignored(state.notes, root_, ignored_[Entry::Kind::kOther], "other file");
    note_ignored(state.notes, root_, ignored_[Entry::Kind::kHidden], "hidden or system file");
    return state;
  }

 private:
  void add_class(const Entry& folder) {
    std::vector<ImageFile> files;
    collect(folder, folder.name, files);
    if (files.empty()) return empty_.push_back(folder.name);
    std::vector<ImageFile>& all = classes_[class_name(folder.name)];
    std::move(files.begin(), files.end(), std::back_inserter(all));
  }

  // `name` is the folder's path from the root.
  void collect(const Entry& folder, const std::string& name, std::vector<ImageFile>& files) {
    if (leads_up(folder)) return loops_.push_back(name);
    above_.push_back(folder.identity);
    for (const Entry& entry : list_folder(folder.path)) {
      const std::string inner = concat(name, '/', entry.name);
      if (entry.kind == Entry::Kind::kFolder) {
        collect(entry, inner, files);
      } else if (entry.kind == Entry::Kind::kImage) {
        files.push_back({entry.path, checksum_of(inner.data(), inner.size(), static_cast<uint32_t>(entry.bytes))});
      } else {
        ignored_[entry.kind].push_back(inner);
      }
    }
    above_.pop_back();
  }

  // Following such a link would never end, or would put the images of every class into one.
  bool leads_up(const Entry& folder) const {
    if (std::find(above_.begin(), above_.end(), folder.identity) != above_.end()) return true;
    std::error_code error;
    if (!std::filesystem::is_symlink(folder.path, error)) return false;
    const std::filesystem::path target = std::filesystem::canonical(folder.path, error);
    const std::filesystem::path root = std::filesystem::canonical(root_, error);
    return std::mismatch(target.begin(), target.end(), root.begin(), root.end()).first == target.end();
  }

  [[noreturn]] void explain_emptiness() {
    const std::string where = printable(root_);
    if (const auto& loose = ignored_[Entry::Kind::kImage]; !loose.empty()) {
      fail(where, "the images are not in a folder per class: move ", list_some(loose),
           " into folders named after their classes");
    }
    if (const auto& others = ignored_[Entry::Kind::kUnsupportedImage]; !others.empty()) {
      fail(where, "none of the images is a JPEG, PNG or WebP: convert ", list_some(others));
    }
    fail(where, "there are no images here: expected a folder of JPEG, PNG or WebP files for each class");
  }

  const std::string& root_;
  std::map<std::string, std::vector<ImageFile>> classes_;
  std::vector<std::pair<uint64_t, uint64_t>> above_;
  std::map<Entry::Kind, std::vector<std::string>> ignored_;
  std::vector<std::string> empty_;
  std::vector<std::string> loops_;
};

}  // namespace

ImageDataset ImageDataset::from_folder(const std::string& folder) { return ImageDataset(FolderWalk(folder).finish()); }

}  // namespace wick::data
