// The number of threads that a process starts with, alone and as a rank.
#include "runtime/cpu_count.h"
#include "tests/cli/command.h"
#include "tests/support/check.h"

namespace wick::test {
namespace {

// Of `wick info` after `before`, with these variables in place of those that `wick launch` and the test have.
double threads_with(const Words& variables, const Words& before = {}) {
  Words command{"launch", "--nproc", "1", "--", "env"};
  for (const char* name : {"RANK", "WORLD_SIZE", "WICK_NUM_THREADS", "OMP_NUM_THREADS"}) {
    command = command + Words{"-u", name};
  }
  return run(command + variables + before + Words{WICK_COMMAND, "info", "--json"}).number("threads");
}

TEST_CASE("OMP_NUM_THREADS is obeyed, unless WICK_NUM_THREADS is set") {
  CHECK(threads_with({"OMP_NUM_THREADS=1"}) == 1);
  CHECK(threads_with({"OMP_NUM_THREADS=37,2"}) == 37);
  CHECK(threads_with({"OMP_NUM_THREADS=37", "WICK_NUM_THREADS=5"}) == 5);
  CHECK(threads_with({"OMP_NUM_THREADS="}) == usable_cpus());
  CHECK(threads_with({"OMP_NUM_THREADS=37"}, {WICK_COMMAND, "launch", "--nproc", "2", "--"}) == 37);
}

TEST_CASE("under any launcher a rank takes its share of the allowed CPUs") {
  if (usable_cpus() < 2) return skip("it needs two CPUs");
  const int half = usable_cpus() / 2;
  CHECK(threads_with({"PMI_RANK=1", "PMI_SIZE=2"}) == half);
  CHECK(threads_with({"PMI_RANK=1", "PMI_SIZE=2", "MPI_LOCALNRANKS=1"}) == usable_cpus());
  CHECK(threads_with({"OMPI_COMM_WORLD_RANK=0", "OMPI_COMM_WORLD_SIZE=8", "OMPI_COMM_WORLD_LOCAL_SIZE=2"}) == half);
  CHECK(threads_with({"RANK=0", "WORLD_SIZE=8", "LOCAL_WORLD_SIZE=2"}) == half);
  const Words slurm{"SLURM_PROCID=0", "SLURM_NTASKS=2", "SLURM_TASKS_PER_NODE=2", "ENVIRONMENT=BATCH"};
  CHECK(threads_with(slurm) == usable_cpus());
  CHECK(threads_with(slurm + Words{"SLURM_STEP_NUM_TASKS=2"}) == half);
}

}  // namespace
}  // namespace wick::test
