// The folder of a training run: who may write to it, and which run it holds.
#pragma once

#include <string>
#include <string_view>

#include "runtime/folder_update.h"
#include "train/checkpoint.h"
#include "train/team.h"
#include "wick/train/fit.h"

namespace wick::train {

// Makes a folder and keeps other runs out of it. The system drops the lock when the process ends, however that happens.
// A folder that it has made goes with it if it is still empty.
class FolderLock {
 public:
  explicit FolderLock(const std::string& folder);
  ~FolderLock();
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

 private:
  std::string made_;  // unless it was there
  int descriptor_;
};

// checkpoint.json says which run this is, and is written before the first step. checkpoint.safetensors holds all that
// changes, so one rename commits a checkpoint. A run that replaces a model or another run works in a hidden subfolder
// until it has finished. All ranks make the same calls, but the folder is the leader's alone, and so need not be on the
// others' hosts.
class RunFolder {
 public:
  // Locks the folder and decides whether the run starts or continues. It throws if the options allow neither, and
  // changes no file.
  RunFolder(Task& task, const FitOptions& options);
  // Gives up a subfolder that holds no work, but for the report of a failure.
  ~RunFolder();
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;

  const Plan& plan() const { return plan_; }
  const Recipe& recipe() const { return recipe_; }
  // Whether a resumed run now spreads its schedule over another number of steps.
  bool schedule_changed() const { return schedule_changed_; }
  bool has_checkpoint() const { return has_checkpoint_; }
  bool has_model() const;
  std::string checkpoint_path() const;

  // Writes checkpoint.json, which also shows that the folder is writable.
  void begin();
  void save_checkpoint(const NamedTensors& state) const;
  Checkpoint open_checkpoint() const;
  void save_model(const FolderWriter& write) const { update_folder(folder_, write); }
  // Throws rather than replace a file of the user's.
  void save_report(std::string_view page) const;

  // Whether the run is in the subfolder. That is so only on the leader.
  bool is_replacement() const { return folder_ != out_; }
  // The best score of the run that it is to replace, if that was of the same task and its checkpoint can be read.
  std::optional<double> old_score() const;
  // Whether there is a model to replace, and not only a checkpoint.
  bool has_old_model() const;
  // Puts the files of such a run in place of the old ones, in one step.
  void replace_old_run();
  // Ends such a run for good, so that the old one can be resumed again. Its best model and report stay until the next
  // run.
  void abandon() const;
  // A sentence on where the old files and the new ones are.
  std::string whereabouts() const;

 private:
  void check_agreement() const;
  void check_own_files() const;
  void choose_folder(const FitOptions& options);
  bool holds_work(const std::string& folder) const;
  std::string fingerprint() const;

  std::string out_;
  std::string folder_;  // where the run writes
  Team team_;
  std::optional<FolderLock> lock_;
  Plan plan_;
  Recipe recipe_;
  bool schedule_changed_ = false;
  bool has_checkpoint_ = false;
  bool has_begun_ = false;
};

}  // namespace wick::train
