// Reads, writes and compares the records of runs.
#include "train/run_record.h"

#include "formats/folder.h"
#include "runtime/file.h"
#include "train/settings.h"
#include "wick/json.h"

namespace wick::train {

Record Record::read(const std::string& folder) {
  const Json file = Json::read(path_in(folder, kRecordFile));
  file.check_version(kCheckpointVersion);
  return {file["recipe"].named_texts(), file["task"].named_texts(),
          file.has("preferences") ? file["preferences"].named_texts() : Settings()};
}

std::optional<Record> Record::find(const std::string& folder) {
  try {
    return read(folder);
  } catch (const Error&) {
    return {};
  }
}

void Record::write(const std::string& folder) const {
  const Json fields = Json::object(
      {{"format_version", kCheckpointVersion}, {"recipe", recipe}, {"task", task}, {"preferences", preferences}});
  write_file(path_in(folder, kRecordFile), fields.indented());
}

std::string differences(const Settings& before, const Settings& now, const char* then, const char* but) {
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

}  // namespace wick::train
