// The variables by which launchers tell a process its place in a job.
#pragma once

#include <string_view>

namespace wick {

// The names of one launcher's variables.
struct Launcher {
  const char* rank;
  const char* world_size;
  const char* local_rank;
  const char* local_world_size;
  const char* job_id;
};

// Empty if the variable is not set.
std::string_view environment_text(const char* name);
// The number that it starts with, or 0.
long long environment_number(const char* name);

// The launcher that started this process, or null.
const Launcher* find_launcher();

// A process's place among the ranks on its host.
struct LocalPlace {
  int rank = 0;
  int size = 1;
};
LocalPlace local_place();

}  // namespace wick
