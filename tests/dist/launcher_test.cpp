// The place that each launcher's variables give a rank on its host.
#include <cstdlib>
#include <map>

#include "runtime/fail.h"
#include "tests/support/check.h"
#include "wick/dist.h"

namespace wick::test {
namespace {

using Variables = std::map<std::string, std::string>;

// "rank/size local rank/local size", under both sets of variables.
std::string place(Variables variables, const Variables& around = {}) {
  variables.insert(around.begin(), around.end());
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  const std::shared_ptr<void> undo(nullptr, [&](void*) {
    for (const auto& entry : variables) unsetenv(entry.first.c_str());
  });
  const dist::GroupOptions options = dist::GroupOptions::from_environment();
  return concat(options.rank, "/", options.world_size, " ", options.local_rank, "/", options.local_world_size);
}

Variables sbatch() {
  return {{"ENVIRONMENT", "BATCH"}, {"SLURM_PROCID", "0"}, {"SLURM_LOCALID", "0"},
          {"SLURM_NTASKS", "8"},    {"SLURM_NODEID", "0"}, {"SLURM_TASKS_PER_NODE", "4(x2)"}};
}

Variables srun() {
  return {{"SLURM_STEP_ID", "0"}, {"SLURM_PROCID", "7"},         {"SLURM_LOCALID", "1"},
          {"SLURM_NODEID", "2"},  {"SLURM_STEP_NUM_TASKS", "9"}, {"SLURM_STEP_TASKS_PER_NODE", "3(x2),2,1"}};
}

TEST_CASE("launcher: MPICH's ranks are one job, also inside Slurm") {
  const Variables hydra{{"PMI_RANK", "3"}, {"PMI_SIZE", "4"}, {"MPI_LOCALRANKID", "1"}, {"MPI_LOCALNRANKS", "2"}};
  CHECK(place(hydra) == "3/4 1/2");
  CHECK(place(hydra, sbatch()) == "3/4 1/2");
  CHECK(place(hydra, srun()) == "3/4 1/2");  // by which it starts its proxies
  CHECK(place({{"MV2_COMM_WORLD_RANK", "1"}, {"MV2_COMM_WORLD_SIZE", "2"}}) == "1/2 1/2");
  check_throws([] { place({{"PMI_ID", "1"}, {"MPI_LOCALNRANKS", "2"}}); }, "MPI_LOCALNRANKS: it is set, but PMI_RANK");
}

TEST_CASE("launcher: srun says how many ranks each host has") {
  CHECK(place(srun()) == "7/9 1/2");
  CHECK(place(srun(), sbatch()) == "7/9 1/2");
  CHECK(place({{"SLURM_NODEID", "1"}, {"SLURM_PROCID", "4"}}, srun()) == "4/9 1/3");
  CHECK(place({{"PMI_RANK", "7"}, {"PMI_SIZE", "9"}}, srun()) == "7/9 1/2");  // --mpi=pmi2
  CHECK(place({{"RANK", "7"}, {"WORLD_SIZE", "9"}}, srun()) == "7/9 1/2");    // a script has copied them
}

TEST_CASE("launcher: the script of sbatch and the shell of salloc are jobs of one") {
  CHECK(place(sbatch()) == "0/1 0/1");
  CHECK(place({{"ENVIRONMENT", ""}, {"SLURM_STEP_ID", "4294967290"}}, sbatch()) == "0/1 0/1");
}

TEST_CASE("launcher: ranks that meet on loopback share their host") {
  CHECK(place({{"PMI_RANK", "1"}, {"PMI_SIZE", "2"}}) == "1/2 1/2");
  CHECK(place({{"RANK", "2"}, {"WORLD_SIZE", "3"}, {"MASTER_ADDR", "localhost"}}) == "2/3 2/3");
  CHECK(place({{"RANK", "2"}, {"WORLD_SIZE", "3"}, {"MASTER_ADDR", "a"}}) == "2/3 0/1");
}

}  // namespace
}  // namespace wick::test
