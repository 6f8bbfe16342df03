// Works out how a data set of images is laid out, and which of its parts are for training and which are held out.
#include <algorithm>
#include <array>
#include <filesystem>
#include <map>

#include "data/image/image_source.h"
#include "data/image/listing.h"
#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::data {
namespace {

namespace fs = std::filesystem;
using Kind = Entry::Kind;

constexpr int kMostWrappers = 3;

enum Part { kTrain, kDev, kTest, kNoPart };
using Parts = std::array<std::optional<Entry>, kNoPart>;

Part part_named(std::string_view word) {
  if (word == "train" || word == "training") return kTrain;
  if (word == "val" || word == "valid" || word == "validation" || word == "dev") return kDev;
  return word == "test" || word == "testing" || word == "t10k" ? kTest : kNoPart;
}

std::optional<ImageDataset>& slot(ImageSplits& splits, int part) {
  return part == kTrain ? splits.train : part == kDev ? splits.dev : splits.test;
}

void assign(Parts& parts, Part part, const Entry& entry, const std::string& folder, const char* remedy) {
  if (parts[part]) {
    fail(printable(folder), quote(parts[part]->name), " and ", quote(entry.name),
         " are for the same purpose: ", remedy);
  }
  parts[part] = entry;
}

bool holds(const Entry& folder, Kind kind) { return !only(list_folder(folder.path), kind).empty(); }

// Gives all the parts the classes of the first, and gathers their notes.
void unite(ImageSplits& splits) {
  const ImageDataset* first = nullptr;
  for (int part = kTrain; part < kNoPart; ++part) {
    std::optional<ImageDataset>& dataset = slot(splits, part);
    if (!dataset) continue;
    if (first == nullptr) first = &*dataset;
    // Competitions put their test images into one folder with a name such as "unknown".
    const auto is_known = [&](const std::string& name) {
      return std::count(first->classes().begin(), first->classes().end(), name) > 0;
    };
    if (dataset->classes().size() == 1 && !is_known(dataset->classes()[0])) {
      splits.notes.push_back(concat(printable(dataset->path()), ": ignored, since its only folder, ",
                                    quote(dataset->classes()[0]), ", is none of the classes"));
      dataset.reset();
      continue;
    }
    dataset = dataset->with_classes(first->classes());
    splits.notes.insert(splits.notes.end(), dataset->notes().begin(), dataset->notes().end());
  }
}

// Notes the entries that `is_used` does not claim.
template <class IsUsed>
void note_rest(ImageSplits& splits, const std::string& folder, const std::vector<Entry>& entries, IsUsed is_used) {
  std::vector<std::string> names;
  for (const Entry& entry : entries) {
    if (!is_used(entry)) names.push_back(entry.name);
  }
  note_ignored(splits.notes, folder, names, "other item");
}

// The name of an IDX file, with its many spellings made one: "Train-Images.idx3-ubyte.gz" is {"train-", images}.
struct IdxName {
  std::string stem;
  bool is_images;
};

std::optional<IdxName> idx_name(const Entry& entry) {
  if (entry.kind != Kind::kOther) return {};
  std::string name = lower_case(entry.name);
  std::replace_if(
      name.begin(), name.end(), [](char letter) { return letter == '.' || letter == '_'; }, '-');
  if (name.ends_with("-gz")) name.resize(name.size() - 3);
  for (const std::string_view role : {"images", "labels"}) {
    const size_t start = name.rfind(role);
    if (start == std::string::npos) continue;
    const std::string_view rest = std::string_view(name).substr(start + role.size());
    if (rest.ends_with("ubyte") || (rest.starts_with("-idx") && rest.size() <= 5)) {
      return IdxName{name.substr(0, start), role == "images"};
    }
  }
  return {};
}

struct IdxPair {
  std::optional<Entry> images;
  std::optional<Entry> labels;
};

// By stem. A file that is there both plain and gzipped counts once: the plain one sorts first.
std::map<std::string, IdxPair> find_idx_pairs(const std::vector<Entry>& entries) {
  std::map<std::string, IdxPair> pairs;
  for (const Entry& entry : entries) {
    const std::optional<IdxName> name = idx_name(entry);
    if (!name) continue;
    std::optional<Entry>& file = name->is_images ? pairs[name->stem].images : pairs[name->stem].labels;
    if (!file) file = entry;
  }
  return pairs;
}

void check_complete(const IdxPair& pair) {
  if (!pair.images) fail(printable(pair.labels->path), "there is no IDX file of images beside these labels");
  if (!pair.labels) fail(printable(pair.images->path), "there is no IDX file of labels beside these images");
}

// The last word of "emnist-digits-train-" that names a part.
Part part_among_words(std::string_view name) {
  Part part = kNoPart;
  while (!name.empty()) {
    const std::string_view word = name.substr(0, name.find_first_of("-_. "));
    const Part named = part_named(word.substr(0, word.find_last_not_of("0123456789") + 1));
    if (named != kNoPart) part = named;
    name.remove_prefix(std::min(word.size() + 1, name.size()));
  }
  return part;
}

Part part_of_stem(std::string_view stem) { return part_among_words(stem) == kNoPart ? kTrain : part_among_words(stem); }

void read_idx_parts(ImageSplits& splits, const std::string& folder, const std::vector<Entry>& entries) {
  const std::map<std::string, IdxPair> pairs = find_idx_pairs(entries);
  Parts parts;
  for (const auto& [stem, pair] : pairs) {
    check_complete(pair);
    assign(parts, part_of_stem(stem), *pair.images, folder, "keep one set in a folder, or name one file of images");
  }
  for (const auto& [stem, pair] : pairs) {
    slot(splits, part_of_stem(stem)) = ImageDataset::from_idx(pair.images->path, pair.labels->path);
  }
  note_rest(splits, folder, entries, [](const Entry& entry) { return idx_name(entry).has_value(); });
}

ImageDataset read_idx_file(const fs::path& path) {
  const std::optional<IdxName> name = idx_name({.name = path.filename()});
  if (!name) {
    fail(printable(path.native()),
         "expected a folder of images, or an IDX file with a name such as train-images-idx3-ubyte.gz");
  }
  IdxPair pair = find_idx_pairs(list_folder(path.has_parent_path() ? path.parent_path() : "."))[name->stem];
  (name->is_images ? pair.images : pair.labels) = Entry{.path = path};
  check_complete(pair);
  return ImageDataset::from_idx(pair.images->path, pair.labels->path);
}

bool holds_mostly_folders(const Entry& folder) {
  const std::vector<Entry> inner = list_folder(folder.path);
  return only(inner, Kind::kFolder).size() > only(inner, Kind::kImage).size();
}

// Nothing if the folders are classes. One of those may well be "train" or "test tube", beside "bus" and "car". So a
// name such as "training_set" or "test1" counts only if its folder holds classes.
std::optional<Parts> find_part_folders(const std::string& folder, const std::vector<Entry>& folders) {
  Parts parts;
  std::vector<Entry> named;
  for (const Entry& entry : folders) {
    const std::string name = lower_case(entry.name);
    const Part part = part_among_words(name);
    if (part == kNoPart || (part_named(name) == kNoPart && !holds_mostly_folders(entry))) continue;
    assign(parts, part, entry, folder, "rename one");
    named.push_back(entry);
  }
  if (named.empty() || (named.size() == 1 && folders.size() > 1 && !holds_mostly_folders(named[0]))) return {};
  return parts;
}

void read_part_folders(ImageSplits& splits, const std::string& folder, const std::vector<Entry>& entries,
                       const Parts& parts) {
  std::vector<std::string> unlabelled;
  for (int part = kTrain; part < kNoPart; ++part) {
    if (!parts[part]) continue;
    // Competitions give their test images no classes.
    if (splits.train && !holds(*parts[part], Kind::kFolder)) {
      unlabelled.push_back(parts[part]->name);
    } else {
      slot(splits, part) = ImageDataset::from_folder(parts[part]->path);
    }
  }
  note_ignored(splits.notes, folder, unlabelled, "part", "with no class folders");
  note_rest(splits, folder, entries, [&](const Entry& entry) {
    return std::any_of(parts.begin(), parts.end(), [&](const auto& part) { return part && part->name == entry.name; });
  });
}

// Whether the data is one folder further down, where unpacking an archive tends to put it.
bool is_wrapper(const std::vector<Entry>& folders) {
  if (folders.size() != 1) return false;
  return !find_idx_pairs(list_folder(folders[0].path)).empty() || holds_mostly_folders(folders[0]);
}

void read_folder(ImageSplits& splits, const std::string& folder, int wrappers) {
  const std::vector<Entry> entries = list_folder(folder);
  if (!find_idx_pairs(entries).empty()) return read_idx_parts(splits, folder, entries);
  const std::vector<Entry> folders = only(entries, Kind::kFolder);
  if (const auto parts = find_part_folders(folder, folders)) return read_part_folders(splits, folder, entries, *parts);
  if (wrappers < kMostWrappers && is_wrapper(folders)) {
    splits.notes.push_back(
        concat(printable(folder), ": reading the data inside its only folder, ", quote(folders[0].name)));
    note_rest(splits, folder, entries, [](const Entry& entry) { return entry.kind == Kind::kFolder; });
    return read_folder(splits, folders[0].path, wrappers + 1);
  }
  splits.train = ImageDataset::from_folder(folder);
}

}  // namespace

ImageSplits read_image_splits(const std::string& path) {
  ImageSplits splits;
  std::error_code error;
  if (fs::is_regular_file(path, error)) {
    splits.train = read_idx_file(path);
  } else {
    read_folder(splits, path, 0);
  }
  unite(splits);
  return splits;
}

}  // namespace wick::data
