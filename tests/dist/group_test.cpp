// Process groups on Gloo: their results, how they meet, and what they say when a rank is at fault.
#include <cmath>
#include <csignal>
#include <future>
#include <thread>

#include "dist/link.h"
#include "runtime/fail.h"
#include "tests/support/collectives.h"

namespace wick::test {
namespace {

using dist::GroupOptions;
using dist::ProcessGroup;

// Ranks as threads. It gives each one's error, or an empty text.
std::vector<std::string> errors_of(std::vector<GroupOptions> ranks,
                                   const std::function<void(const ProcessGroup&)>& body) {
  const TempDir folder;
  std::vector<std::future<std::string>> running;
  for (GroupOptions& options : ranks) {
    if (options.folder.empty() && options.master_port == GroupOptions().master_port) options.folder = folder.path();
    running.push_back(std::async(std::launch::async, [&]() -> std::string {
      try {
        body(ProcessGroup(options));
        return "";
      } catch (const Error& error) {
        return error.what();
      }
    }));
  }
  std::vector<std::string> errors;
  errors.reserve(running.size());
  for (auto& one : running) errors.push_back(one.get());
  return errors;
}

std::vector<GroupOptions> job_of(int size, GroupOptions options = {.timeout_seconds = 60}) {
  std::vector<GroupOptions> ranks;
  for (options.world_size = size; options.rank < size; ++options.rank) ranks.push_back(options);
  return ranks;
}

void check_all_say(const std::vector<std::string>& errors, const std::string& part, const char* file = __builtin_FILE(),
                   int line = __builtin_LINE()) {
  for (const std::string& error : errors) {
    if (part.empty() ? !error.empty() : error.find(part) == std::string::npos)
      ADD_FAIL_CHECK_AT(file, line, concat("expected '", part, "' in '", error, "'"));
  }
}

void barrier(const ProcessGroup& group) { group.barrier(); }

TEST_CASE("group: every collective, dtype and reduction") {
  on_ranks({2, 3}, [](const GroupOptions& options, const std::string& /*folder*/) {
    check_collectives(ProcessGroup(options), kCPU);
  });
}

TEST_CASE("group: a job of one needs nobody, and bad arguments leave it usable") {
  const ProcessGroup group({.master_address = "nowhere.invalid"});
  check_throws([&] { group.all_reduce(Tensor()); }, "dense tensor");
  check_throws([&] { group.all_reduce(ones(1).expand({3})); }, "share their memory");
  check_throws([&] { group.all_reduce(ones(1, kInt64), dist::ReduceOp::kAvg); }, "not int64");
  check_throws([&] { group.broadcast(ones(1), 1); }, "no rank 1");
  check_throws([&] { group.reduce_scatter(ones(Shape())); }, "equal parts");
  check_throws([] { ProcessGroup({.rank = 2, .world_size = 2}); }, "no rank 2");
  check_collectives(group, kCPU);

  const Tensor weight = ones(2).requires_grad_();
  const Tensor loss = sum(weight * weight);
  group.all_reduce(weight);
  check_throws([&] { loss.backward(); }, "changed");
}

TEST_CASE("group: the maximum keeps NaN, whichever rank has it") {
  check_all_say(
      errors_of(job_of(2),
                [](const ProcessGroup& group) {
                  const Tensor x = group.rank() == 0 ? tensor({std::nan(""), 1.0}) : tensor({1.0, std::nan("")});
                  group.all_reduce(x, dist::ReduceOp::kMax);
                  CHECK_FALSE(any(x == x).item<bool>());
                }),
      "");
}

TEST_CASE("group: ranks meet at a port past strangers, and in a folder that an earlier job has used") {
  const int port = dist::own_end(dist::listen_at({"127.0.0.1"})).port;
  const std::vector<GroupOptions> ranks = job_of(2, {.master_port = port, .timeout_seconds = 60});
  auto first = std::async(std::launch::async, [&] { return errors_of({ranks[0]}, barrier); });
  std::string cause;
  dist::Link silent;
  while (!silent.is_open()) silent = dist::Link::connect({"127.0.0.1", port}, dist::in_seconds(1), cause);
  dist::Link::connect({"127.0.0.1", port}, dist::in_seconds(1), cause)
      .send({dist::Kind::kHello, "GET / 1 2"}, dist::in_seconds(1));
  CHECK_FALSE(dist::Link::connect({"127.0.0.2", port}, dist::in_seconds(1), cause).is_open());
  check_throws([&] { ProcessGroup{ranks[0]}; }, "already in use");
  check_all_say(errors_of({ranks[1]}, barrier), "");
  check_all_say(first.get(), "");

  const TempDir folder;
  for (const std::string& stale : {concat("127.0.0.1 ", port, " 1\n"), std::string("\xff junk")}) {
    folder.write("wick-rank-0", stale);
    std::vector<GroupOptions> reversed = job_of(3, {.folder = folder.path(), .timeout_seconds = 60});
    std::reverse(reversed.begin(), reversed.end());
    check_all_say(errors_of(reversed, barrier), "");
    CHECK(folder.names().empty());
  }
}

TEST_CASE("group: a start that goes wrong says why") {
  std::vector<GroupOptions> ranks = job_of(4, {.timeout_seconds = 0.5});
  check_all_say(errors_of({ranks[0]}, barrier), "ranks 1, 2 and 3 did not connect to 127.0.0.1:");
  check_all_say(errors_of({ranks[1]}, barrier), "rank 0 was not found at ");
  ranks = job_of(3);
  check_all_say(errors_of({ranks[0], ranks[1], ranks[1]}, barrier), "two processes say that they are rank 1");
  check_all_say(errors_of({ranks[0], job_of(2)[1]}, barrier), "rank 1 has a world size of 2");
}

TEST_CASE("group: a rank of another job is turned away, and a long wait is explained") {
  const TempDir folder;
  std::promise<std::string> note;
  std::vector<GroupOptions> ranks = job_of(2, {.folder = folder.path(), .job_id = "a b", .timeout_seconds = 60});
  ranks[0].on_note = [&](const std::string& text) { note.set_value(text); };
  auto first = std::async(std::launch::async, [&] { return errors_of({ranks[0]}, barrier); });
  GroupOptions stranger = ranks[1];
  stranger.job_id = "a c";
  check_all_say(errors_of({stranger}, barrier), "another job is meeting at");
  check_all_say({note.get_future().get()}, "rank 0 is waiting for rank 1 at 127.0.0.1:");
  check_all_say(errors_of({ranks[1]}, barrier), "");
  check_all_say(first.get(), "");
}

TEST_CASE("group: calls that do not match, and a rank that leaves or gives up, are named to all") {
  check_all_say(errors_of(job_of(3),
                          [](const ProcessGroup& group) {
                            check_throws([&] { group.all_reduce(ones(group.rank() == 2 ? 9 : 3)); },
                                         "rank 2 calls all_reduce of float32 [9]");
                            group.barrier();
                          }),
                "but rank 0 calls all_reduce of float32 [3]");
  for (const int odd : {0, 2}) {
    std::vector<std::string> errors = errors_of(job_of(3), [odd](const ProcessGroup& group) {
      if (group.rank() != odd) group.barrier();
    });
    errors.erase(errors.begin() + odd);
    check_all_say(errors, concat("rank ", odd, " has left the group"));
    check_all_say(errors_of(job_of(3),
                            [odd](const ProcessGroup& group) {
                              if (group.rank() == odd) group.abort("no\x1bmemory");
                              group.barrier();
                            }),
                  concat("rank ", odd, " failed: no\\"));
  }
}

TEST_CASE("group: a late rank is named at the timeout") {
  for (const int late : {0, 1}) {
    std::atomic<int> waiting = 2;
    errors_of(job_of(3, {.timeout_seconds = 1.5}), [&](const ProcessGroup& group) {
      while (group.rank() == late && waiting > 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));
      check_throws([&] { group.barrier(); }, concat("rank ", late, " did not come to a barrier within 1.5 s"));
      --waiting;
    });
    CHECK(waiting == -1);
  }
}

TEST_CASE("group: a rank that ends in the middle of a collective is named, and raises no SIGPIPE") {
  on_ranks({3}, [](const GroupOptions& options, const std::string& /*folder*/) {
    check_lost_rank(ProcessGroup(options), zeros(4 << 20));
  });
}

TEST_CASE("group: the launchers' variables") {
  const auto read = [](const std::map<std::string, std::string>& variables) {
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    const std::shared_ptr<void> undo(nullptr, [&](void*) {
      for (const auto& entry : variables) unsetenv(entry.first.c_str());
    });
    const GroupOptions options = GroupOptions::from_environment();
    return concat(options.rank, "/", options.world_size, " ", options.local_rank, " ", options.master_address, ":",
                  options.master_port);
  };
  CHECK(read({{"RANK", "7"}, {"MASTER_PORT", "x"}}) == "0/1 0 127.0.0.1:29500");
  CHECK(read({{"RANK", "3"},
              {"WORLD_SIZE", "4"},
              {"LOCAL_RANK", "1"},
              {"MASTER_ADDR", "a"},
              {"MASTER_PORT", "5"},
              {"SLURM_PROCID", "0"},
              {"SLURM_NTASKS", "2"}}) == "3/4 1 a:5");
  CHECK(read({{"OMPI_COMM_WORLD_RANK", "2"}, {"OMPI_COMM_WORLD_SIZE", "3"}, {"OMPI_COMM_WORLD_LOCAL_RANK", "2"}}) ==
        "2/3 2 127.0.0.1:29500");
  CHECK(read({{"SLURM_PROCID", "5"}, {"SLURM_NTASKS", "8"}, {"SLURM_LOCALID", "1"}}) == "5/8 1 127.0.0.1:29500");
  CHECK(read({{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "8"}, {"ENVIRONMENT", "BATCH"}}) == "0/1 0 127.0.0.1:29500");
  CHECK(read({{"SLURM_PROCID", "1"}, {"SLURM_STEP_NUM_TASKS", "2"}, {"SLURM_NTASKS", "8"}, {"ENVIRONMENT", "BATCH"}}) ==
        "1/2 1 127.0.0.1:29500");
  CHECK(read({{"RANK", "0"}, {"WORLD_SIZE", "1"}, {"MASTER_PORT", "x"}}) == "0/1 0 127.0.0.1:29500");
  CHECK(read({{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "6"}, {"SLURM_NTASKS_PER_NODE", "2(x3)"}}) ==
        "0/6 0 127.0.0.1:29500");
  check_throws([&] { read({{"RANK", "one"}, {"WORLD_SIZE", "2"}}); }, "RANK: expected a number");
  check_throws([&] { read({{"WORLD_SIZE", "2"}}); }, "RANK is not");
}

}  // namespace
}  // namespace wick::test
