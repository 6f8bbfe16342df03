// Guards a run's folder, decides where the run writes, and puts a finished run in place of an old one.
#include "train/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "formats/folder.h"
#include "formats/own_files.h"
#include "runtime/file.h"
#include "runtime/format_version.h"
#include "train/history.h"
#include "train/recipe.h"
#include "train/report.h"
#include "train/run_record.h"
#include "train/settings.h"
#include "wick/safetensors.h"

namespace wick::train {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCheckpointFile = "checkpoint.safetensors";
constexpr const char* kNewRun = ".wick-new-run";
constexpr const char* kDiscardedRun = ".wick-discarded-run";

[[noreturn]] void fail_to(const char* action, const std::string& path, int cause) {
  fail(printable(path), "cannot ", action, ": ", std::generic_category().message(cause));
}

// The rename comes first, so that a kill cannot leave half a run to resume.
void discard_new_run(const std::string& out) {
  std::error_code missing;
  fs::remove_all(path_in(out, kDiscardedRun), missing);
  fs::rename(path_in(out, kNewRun), path_in(out, kDiscardedRun), missing);
  fs::remove_all(path_in(out, kDiscardedRun), missing);
}

// Whether it starts as one does. The rest may be damaged.
bool is_checkpoint(const std::string& path) {
  constexpr int64_t kMetadataBytes = 128;
  const std::string start = start_of_file(path, kMetadataBytes);
  return is_safetensors(path) && start.find(R"("format_version":)") != std::string::npos &&
         start.find(R"("run":)") != std::string::npos;
}

// Only wick's own tasks write models in formats that it can recognize.
bool has_own_task(const Record& record) {
  const std::optional name = read_setting<std::string>(record.task, "task");
  return name == "inflection" || name == "images" || name == "lora";
}

int open_folder(const std::string& folder) {
  if (folder.empty()) fail("fit", "no output folder was given");
  make_folder(folder);
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) fail_to("open the folder", folder, errno);
  return descriptor;
}

}  // namespace

FolderLock::FolderLock(const std::string& folder)
    : made_(exists(folder) ? "" : folder), descriptor_(open_folder(folder)) {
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

FolderLock::~FolderLock() {
  if (!made_.empty()) rmdir(made_.c_str());
  close(descriptor_);
}

RunFolder::RunFolder(Task& task, const FitOptions& options) : out_(options.out), folder_(out_), team_(options.group) {
  if (team_.leads()) lock_.emplace(out_);
  const bool resumes = team_.leads() && options.resume && !options.overwrite;
  if (resumes && exists(path_in(path_in(out_, kNewRun), kRecordFile))) folder_ = path_in(out_, kNewRun);
  const bool continues = resumes && exists(path_in(folder_, kRecordFile));
  const Record read = continues ? Record::read(folder_) : Record();
  const Record resumed = {team_.share(read.recipe), team_.share(read.task), team_.share(read.preferences)};
  const Recipe resumed_recipe = from_settings(resumed.recipe);
  Settings remembered = resumed.task;
  remembered.insert(resumed.preferences.begin(), resumed.preferences.end());
  plan_ = task.plan(remembered);
  recipe_ = complete(options.recipe, resumed_recipe, plan_);

  if (continues) {
    const std::string changes = differences(resumed.task, plan_.settings) +
                                differences(to_settings(fixed_part(resumed_recipe)), to_settings(fixed_part(recipe_)));
    if (!changes.empty()) {
      fail(printable(folder_), "cannot resume with other data or settings:", changes,
           is_replacement() ? "\nTo go back to the run that this one is to replace, delete that folder." : "");
    }
    schedule_changed_ = length_of(complete({}, resumed_recipe, plan_), plan_).schedule_steps !=
                        length_of(recipe_, plan_).schedule_steps;
    has_checkpoint_ = exists(checkpoint_path());
  }
  if (team_.leads()) check_own_files();
  if (team_.leads() && !has_checkpoint_) choose_folder(options);
  check_agreement();
  has_checkpoint_ = team_.any(has_checkpoint_);
}

RunFolder::~RunFolder() {
  try {
    if (!has_begun_ || !is_replacement() || holds_work(folder_)) return;
    exists(path_in(folder_, kReportFile)) ? abandon() : discard_new_run(out_);
  } catch (const std::bad_alloc&) {
    return;  // the next run removes it
  }
}

std::string RunFolder::checkpoint_path() const { return path_in(folder_, kCheckpointFile); }

void RunFolder::check_agreement() const {
  Settings own = to_settings(recipe_);
  own.insert(plan_.settings.begin(), plan_.settings.end());
  own.emplace("examples", concat(plan_.examples));
  const std::string changes = differences(team_.share(own), own, " is ", " there, and here ");
  if (!changes.empty()) fail("fit", "rank 0 has other data or settings than rank ", team_.rank(), ":", changes);
}

void RunFolder::check_own_files() const {
  const auto check = [this](const std::string& name, bool is_own) {
    if (!is_own && exists(path_in(out_, name))) refuse_to_replace(path_in(out_, name));
  };
  const std::optional<Record> record = Record::find(out_);
  check(kRecordFile, record.has_value());
  // One that is resumed gets a closer look as it is opened.
  check(kCheckpointFile, (has_checkpoint_ && !is_replacement()) || is_checkpoint(path_in(out_, kCheckpointFile)));
  for (const std::string& name : plan_.model_files) {
    const bool is_of_run = record && (!has_own_task(*record) || is_safetensors(path_in(out_, name)));
    check(name, is_of_run || is_model_file(out_, name, Authors::kWick));
  }
}

bool RunFolder::holds_work(const std::string& folder) const {
  const auto is_there = [&folder](const std::string& name) { return exists(path_in(folder, name)); };
  return is_there(kCheckpointFile) || std::any_of(plan_.model_files.begin(), plan_.model_files.end(), is_there);
}

void RunFolder::choose_folder(const FitOptions& options) {
  if (options.overwrite) {
    const Record own = {to_settings(recipe_), plan_.settings};
    for (const std::string& folder : {path_in(out_, kNewRun), out_}) {
      folder_ = folder;
      has_checkpoint_ = options.resume && Record::find(folder) == own && exists(checkpoint_path());
      if (has_checkpoint_) return;
    }
    if (holds_work(out_)) folder_ = path_in(out_, kNewRun);
    return;
  }

  // A run saves a checkpoint before any model, so a checkpoint.json alone stands for nothing that could be lost.
  if (exists(checkpoint_path())) {
    fail(printable(folder_),
         exists(path_in(folder_, kRecordFile))
             ? "it already holds a run: continue it with --resume, or replace it with --overwrite"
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

std::optional<double> RunFolder::old_score() const {
  const std::optional<Record> record = Record::find(out_);
  const auto task_of = [](const Settings& settings) { return read_setting<std::string>(settings, "task"); };
  if (!record || task_of(record->task) != task_of(plan_.settings)) return {};
  try {
    const Checkpoint old(safetensors::Reader(path_in(out_, kCheckpointFile)), Team(std::nullopt));
    const History history = History::read(old.outline());
    return history.best_step > 0 ? std::optional(history.best_score) : std::nullopt;
  } catch (const Error&) {
    return {};  // a damaged run is one to replace
  }
}

bool RunFolder::has_old_model() const {
  const auto is_there = [this](const std::string& name) { return exists(path_in(out_, name)); };
  return std::any_of(plan_.model_files.begin(), plan_.model_files.end(), is_there);
}

void RunFolder::begin() {
  if (!team_.leads()) return;
  has_begun_ = true;
  remove_unfinished_files(out_);
  if (!is_replacement() || !has_checkpoint_) discard_new_run(out_);
  // It is private, as the old files may be, whose modes the new ones take only at the end.
  if (is_replacement() && mkdir(folder_.c_str(), 0700) != 0 && errno != EEXIST) fail_to("write", out_, errno);
  FolderUpdateOptions options;
  if (!has_checkpoint_ && is_report(path_in(folder_, kReportFile))) options.obsolete = {kReportFile};
  const Record record = {to_settings(recipe_), plan_.settings, plan_.preferences};
  const auto write = [&record](const std::string& staging) { record.write(staging); };
  update_folder(folder_, write, options);
}

void RunFolder::save_checkpoint(const NamedTensors& state) const {
  update_folder(folder_, [&](const std::string& staging) {
    safetensors::save(path_in(staging, kCheckpointFile), state,
                      {{"format_version", concat(kCheckpointVersion)}, {"run", fingerprint()}});
  });
}

Checkpoint RunFolder::open_checkpoint() const {
  if (!team_.leads()) return {std::nullopt, team_};
  safetensors::Reader file(checkpoint_path());
  safetensors::Metadata metadata = file.metadata();
  check_format_version(file.where(), metadata["format_version"], kCheckpointVersion);
  if (metadata["run"] != fingerprint())
    fail(file.where(), "it belongs to another run than the checkpoint.json beside it");
  return {std::move(file), team_};
}

void RunFolder::save_report(std::string_view page) const {
  if (const std::string path = path_in(out_, kReportFile); exists(path) && !is_report(path)) {
    fail(printable(path), "this is not one of wick's reports, so it is left as it is");
  }
  update_folder(folder_, [page](const std::string& staging) { write_file(path_in(staging, kReportFile), page); });
}

// The subfolder keeps its files until the step is taken, so a run that is killed here takes it on resuming.
void RunFolder::replace_old_run() {
  check_own_files();
  const std::string report = path_in(out_, kReportFile);
  const bool report_is_users = exists(report) && !is_report(report);
  FolderUpdateOptions options{.obsolete = plan_.model_files};
  if (!report_is_users) options.obsolete.emplace_back(kReportFile);
  const auto write = [&](const std::string& staging) {
    std::error_code no_links;
    fs::copy(folder_, staging, fs::copy_options::recursive | fs::copy_options::create_hard_links, no_links);
    if (no_links) fs::copy(folder_, staging, fs::copy_options::recursive | fs::copy_options::skip_existing);
    if (report_is_users) fs::remove(path_in(staging, kReportFile));
  };
  update_folder(out_, write, options);
  discard_new_run(out_);
  folder_ = out_;
}

void RunFolder::abandon() const {
  if (!is_replacement()) return;
  for (const char* name : {kRecordFile, kCheckpointFile}) unlink(path_in(folder_, name).c_str());
}

std::string RunFolder::whereabouts() const {
  const bool has_files = holds_work(folder_) || exists(path_in(folder_, kReportFile));
  return concat(printable(out_), " still holds its old files",
                has_files ? ", and those of this run are in " + printable(folder_) : "");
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
