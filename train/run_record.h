// checkpoint.json, which says which run a folder holds.
#pragma once

#include <optional>
#include <string>

#include "wick/train/task.h"

namespace wick::train {

inline constexpr const char* kRecordFile = "checkpoint.json";
inline constexpr int64_t kCheckpointVersion = 1;

struct Record {
  Settings recipe;
  Settings task;
  Settings preferences{};

  static Record read(const std::string& folder);
  // Nothing if there is no such file of wick's.
  static std::optional<Record> find(const std::string& folder);
  void write(const std::string& folder) const;

  // Whether they describe the same run.
  friend bool operator==(const Record& a, const Record& b) { return a.recipe == b.recipe && a.task == b.task; }
};

// One line for each name whose value has changed.
std::string differences(const Settings& before, const Settings& now, const char* then = " was ",
                        const char* but = " and is now ");

}  // namespace wick::train
