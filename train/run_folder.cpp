// Guards a run's folder, and reads and writes its two checkpoint files.
#include "train/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "models/folder.h"
#include "models/json.h"
#include "runtime/file.h"
#include "runtime/format_version.h"
#include "train/recipe.h"
#include "train/report.h"
#include "train/settings.h"
#include "wick/safetensors.h"

namespace wick::train {
namespace {

using models::exists;
using models::path_in;

constexpr int64_t kFormatVersion = 1;

// The contents of checkpoint.json.
struct Record {
  Settings recipe;
  Settings task;
  Settings preferences{};
  friend bool operator==(const Record& a, const Record& b) { return a.recipe == b.recipe && a.task == b.task; }
};

Record read_record(const std::string& path) {
  const JsonFile file(path);
  file.check_version(kFormatVersion);
  return {file.named_texts("recipe"), file.named_texts("task"),
          file.has("preferences") ? file.named_texts("preferences") : Settings()};
}

// Whether the file describes this very run. One that cannot be read does not.
bool records(const std::string& path, const Record& record) {
  try {
    return read_record(path) == record;
  } catch (const Error&) {
    return false;
  }
}

// One line for each name whose value has changed.
std::string differences(const Settings& before, const Settings& now, const char* then = " was ",
                        const char* but = " and is now ") {
  Settings all = before;
  all.insert(now.begin(), now.end());
  std::string lines;
  for (const auto& entry : all) {
    const std::string was = read_setting<std::string>(before, entry.first).value_or("not set");
    const std::string is = read_setting<std::string>(now, entry.first).value_or("not set");
    if (was != is) lines += "\n  " + printable(concat(entry.first, then, was, but, is));
  }
  return lines;
}

[[noreturn]] void fail_to(const char* action, const std::string& path, int cause) {
  fail(printable(path), "cannot ", action, ": ", std::generic_category().message(cause));
}

void remove_file(const std::string& path) {
  if (unlink(path.c_str()) != 0 && errno != ENOENT) fail_to("remove", path, errno);
}

int open_folder(const std::string& folder) {
  if (folder.empty()) fail("fit", "no output folder was given");
  models::make_folder(folder);
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) fail_to("open the folder", folder, errno);
  return descriptor;
}

}  // namespace

FolderLock::FolderLock(const std::string& folder) : descriptor_(open_folder(folder)) {
  // A process that has just been killed holds its lock for a moment longer. Any other error means that the file system
  // has no locks, which is no reason not to train.
  constexpr int kTries = 25;
  for (int tries = 1; flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; ++tries) {
    if (tries == kTries) {
      close(descriptor_);
      fail(printable(folder), "another run is training in this folder");
    }
    usleep(10'000);
  }
}

FolderLock::~FolderLock() { close(descriptor_); }

RunFolder::RunFolder(Task& task, const FitOptions& options)
    : folder_(options.out),
      record_path_(path_in(folder_, "checkpoint.json")),
      checkpoint_path_(path_in(folder_, "checkpoint.safetensors")),
      report_path_(path_in(folder_, kReportFile)),
      team_(options.group) {
  if (team_.leads()) lock_.emplace(folder_);
  const bool continues = team_.leads() && options.resume && !options.overwrite && exists(record_path_);
  const Record read = continues ? read_record(record_path_) : Record();
  const Record resumed = {team_.share(read.recipe), team_.share(read.task), team_.share(read.preferences)};
  const Recipe resumed_recipe = from_settings(resumed.recipe);
  Settings remembered = resumed.task;
  remembered.insert(resumed.preferences.begin(), resumed.preferences.end());
  plan_ = task.plan(remembered);
  recipe_ = complete(options.recipe, resumed_recipe, plan_);

  if (continues) {
    const std::string changes = differences(resumed.task, plan_.settings) +
                                differences(to_settings(fixed_part(resumed_recipe)), to_settings(fixed_part(recipe_)));
    if (!changes.empty()) fail(printable(folder_), "cannot resume with other data or settings:", changes);
    schedule_changed_ = length_of(complete({}, resumed_recipe, plan_), plan_).schedule_steps !=
                        length_of(recipe_, plan_).schedule_steps;
    has_checkpoint_ = exists(checkpoint_path_);
  }
  if (team_.leads() && !has_checkpoint_) check_folder(options);
  check_agreement();
  has_checkpoint_ = team_.any(has_checkpoint_);
}

void RunFolder::check_agreement() const {
  Settings own = to_settings(recipe_);
  own.insert(plan_.settings.begin(), plan_.settings.end());
  own.emplace("examples", concat(plan_.examples));
  const std::string changes = differences(team_.share(own), own, " is ", " there, and here ");
  if (!changes.empty()) fail("fit", "rank 0 has other data or settings than rank ", team_.rank(), ":", changes);
}

void RunFolder::check_folder(const FitOptions& options) {
  if (options.overwrite) {
    replaces_ = !options.resume || !records(record_path_, {to_settings(recipe_), plan_.settings});
    has_checkpoint_ = !replaces_ && exists(checkpoint_path_);
    return;
  }

  // A run saves a checkpoint before any model, so a checkpoint.json alone stands for nothing that could be lost.
  if (exists(checkpoint_path_)) {
    fail(printable(folder_),
         exists(record_path_) ? "it already holds a run: continue it with --resume, or replace it with --overwrite"
                              : "it holds a checkpoint whose checkpoint.json is missing: replace it with --overwrite");
  }
  for (const std::string& name : plan_.model_files) {
    if (exists(path_in(folder_, name))) {
      fail(printable(folder_), "it already holds a model's ", name,
           options.resume ? ", and no checkpoint to resume" : "",
           ": choose another folder, or replace the model with --overwrite");
    }
  }
}

bool RunFolder::has_model() const {
  const auto is_there = [this](const std::string& name) { return exists(path_in(folder_, name)); };
  return team_.any(team_.leads() && std::all_of(plan_.model_files.begin(), plan_.model_files.end(), is_there));
}

void RunFolder::begin() const {
  if (!team_.leads()) return;
  remove_unfinished_files(folder_);
  // Writing comes before removing, so that a folder that takes no new files keeps its old ones.
  AtomicFile record(record_path_);
  record.write(Json::object({{"format_version", kFormatVersion},
                             {"recipe", to_settings(recipe_)},
                             {"task", plan_.settings},
                             {"preferences", plan_.preferences}})
                   .indented());
  if (replaces_) {
    remove_file(checkpoint_path_);
    if (is_report(report_path_)) remove_file(report_path_);
    for (const std::string& name : plan_.model_files) remove_file(path_in(folder_, name));
    sync_folder(folder_);
  }
  record.commit();
}

void RunFolder::save_checkpoint(const NamedTensors& state) const {
  safetensors::save(checkpoint_path_, state, {{"format_version", concat(kFormatVersion)}, {"run", fingerprint()}});
}

void RunFolder::save_report(std::string_view page) const {
  if (exists(report_path_) && !is_report(report_path_)) {
    fail(printable(report_path_), "this is not one of wick's reports, so it is left as it is");
  }
  write_file(report_path_, page);
}

NamedTensors RunFolder::load_checkpoint() const {
  if (!team_.leads()) return team_.share(NamedTensors());
  safetensors::Contents contents = safetensors::load(checkpoint_path_);
  check_format_version(printable(checkpoint_path_), contents.metadata["format_version"], kFormatVersion);
  if (contents.metadata["run"] != fingerprint()) {
    fail(printable(checkpoint_path_), "it belongs to another run than the checkpoint.json beside it");
  }
  return team_.share(contents.tensors);
}

std::string RunFolder::fingerprint() const {
  Fingerprint hash;
  for (const Settings& settings : {to_settings(fixed_part(recipe_)), plan_.settings}) {
    for (const auto& [name, value] : settings) {
      hash.add(name);
      hash.add(value);
    }
  }
  return hash.hex();
}

}  // namespace wick::train
