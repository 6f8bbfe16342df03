// The folder of a training run: who may write to it, and which run it holds.
#pragma once

#include <string>
#include <string_view>

#include "train/team.h"
#include "wick/train/fit.h"

namespace wick::train {

// Makes a folder and keeps other runs out of it. The system drops the lock when the process ends, however that happens.
class FolderLock {
 public:
  explicit FolderLock(const std::string& folder);
  ~FolderLock();
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

 private:
  int descriptor_;
};

// checkpoint.json says which run this is, and is written before the first step. checkpoint.safetensors holds all that
// changes, so one rename commits a checkpoint. All ranks make the same calls, but the folder is the leader's alone, and
// so need not be on the others' hosts.
class RunFolder {
 public:
  // Locks the folder and decides whether the run starts or continues. It throws if the options allow neither, and
  // changes no file.
  RunFolder(Task& task, const FitOptions& options);

  const Plan& plan() const { return plan_; }
  const Recipe& recipe() const { return recipe_; }
  // Whether a resumed run now spreads its schedule over another number of steps.
  bool schedule_changed() const { return schedule_changed_; }
  bool has_checkpoint() const { return has_checkpoint_; }
  bool has_model() const;
  const std::string& checkpoint_path() const { return checkpoint_path_; }

  // Clears away what this run replaces and writes checkpoint.json, which also shows that the folder is writable.
  void begin() const;
  void save_checkpoint(const NamedTensors& state) const;
  NamedTensors load_checkpoint() const;
  // Throws rather than replace a file of the user's.
  void save_report(std::string_view page) const;

 private:
  void check_agreement() const;
  void check_folder(const FitOptions& options);
  std::string fingerprint() const;

  std::string folder_;
  std::string record_path_;
  std::string checkpoint_path_;
  std::string report_path_;
  Team team_;
  std::optional<FolderLock> lock_;
  Plan plan_;
  Recipe recipe_;
  bool schedule_changed_ = false;
  bool has_checkpoint_ = false;
  bool replaces_ = false;
};

}  // namespace wick::train
