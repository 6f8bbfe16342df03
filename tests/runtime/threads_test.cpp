// The thread pool, the default thread count, and the floating-point mode of kernels.
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <ctime>
#include <thread>

#include "runtime/cpu_context.h"
#include "runtime/cpu_count.h"
#include "tests/support/check.h"
#include "tests/support/temp_dir.h"
#include "wick/ops.h"
#include "wick/system.h"

namespace wick {
namespace {

class ThreadCount {
 public:
  explicit ThreadCount(int count) { set_num_threads(count); }
  ~ThreadCount() { set_num_threads(previous_); }

 private:
  int previous_ = get_num_threads();
};

// Whether a job whose tasks wait for each other finishes, which takes as many threads as tasks.
bool runs_in_parallel(int tasks) {
  std::atomic<int> arrived = 0;
  std::atomic<bool> met = true;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  CpuContext().parallel_for(tasks, [&](int64_t /*task*/, int /*worker*/) {
    for (++arrived; arrived < tasks && met; std::this_thread::yield())
      met = std::chrono::steady_clock::now() < deadline;
  });
  return met;
}

TEST_CASE("every task runs once, on a worker of its own, as the thread count changes") {
  for (const int threads : {4, 1, 2, 7, 3}) {
    const ThreadCount scope(threads);
    CHECK(runs_in_parallel(threads));
    for (int tasks = 0; tasks < 200; ++tasks) {
      std::vector<int> runs(tasks);
      std::vector<int> per_worker(threads);  // plain ints, so that ThreadSanitizer sees any sharing
      CpuContext().parallel_for(tasks, [&](int64_t task, int worker) {
        ++runs[task];
        ++per_worker.at(worker);
      });
      REQUIRE(runs == std::vector<int>(tasks, 1));
    }
  }
  test::check_throws([] { set_num_threads(0); }, "expected 1 to 1024 threads, got 0");
}

TEST_CASE("several host threads run ops on shared tensors at once") {
  const ThreadCount scope(3);
  const Tensor weight = randn({96, 96}).requires_grad_();
  const Tensor x = randn({300, 96});
  const Tensor expected = softmax(linear(x, weight), -1);
  std::atomic<int> wrong = 0;
  std::vector<std::thread> hosts(4);
  for (std::thread& host : hosts) {
    host = std::thread([&] {
      for (int i = 0; i < 10; ++i) wrong += equal(softmax(linear(x, weight), -1), expected) ? 0 : 1;
    });
  }
  for (std::thread& host : hosts) host.join();
  CHECK(wrong == 0);
}

TEST_CASE("a forked child gets a working pool") {
#if defined(__SANITIZE_THREAD__) || defined(WICK_TEST_EMULATED)
  return test::skip("neither ThreadSanitizer nor qemu-user can start threads after a fork");
#endif
  const ThreadCount scope(2);
  REQUIRE(runs_in_parallel(2));
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(runs_in_parallel(2) && sum(ones(1 << 20)).item<float>() == 1 << 20 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

TEST_CASE("an idle pool sleeps") {
  const ThreadCount scope(3);
  REQUIRE(runs_in_parallel(3));
  const std::clock_t before = std::clock();  // processor time, which a busy machine cannot inflate
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  CHECK(std::clock() - before < CLOCKS_PER_SEC / 20);
}

TEST_CASE("kernels flush denormals on every worker, and leave the host's mode alone") {
  const ThreadCount scope(3);
  const Tensor tiny = full(1 << 20, 1e-30) * 1e-11;
  const auto* values = tiny.data_ptr<float>();
  CHECK(std::count(values, values + tiny.numel(), 0.0F) == tiny.numel());
  const volatile float small = 1e-30F;
  CHECK(small * 1e-11F != 0);
}

TEST_CASE("the default thread count obeys the affinity mask") {
  int usable = 0;
  std::thread([&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) == 0) usable = usable_cpus();
  }).join();
  CHECK(usable == 1);
}

TEST_CASE("the default thread count obeys the tightest cgroup quota") {
  const auto threads = [](const std::vector<std::pair<std::string, std::string>>& files) {
    const test::TempDir root;
    for (const auto& [name, text] : files) {
      std::filesystem::create_directories(std::filesystem::path(root.path(name)).parent_path());
      root.write(name, text);
    }
    return limit_by_cgroup(32, root.path());
  };
  const std::pair<std::string, std::string> nested{"proc/self/cgroup", "0::/pod/app\n"};
  CHECK(threads({}) == 32);
  CHECK(threads({nested, {"sys/fs/cgroup/pod/app/cpu.max", "150000 100000\n"}}) == 1);
  CHECK(threads({nested, {"sys/fs/cgroup/pod/app/cpu.max", "20000 100000\n"}}) == 1);
  CHECK(threads({nested, {"sys/fs/cgroup/pod/app/cpu.max", "6400000 100000\n"}}) == 32);
  CHECK(threads({nested,
                 {"sys/fs/cgroup/pod/app/cpu.max", "max 100000\n"},
                 {"sys/fs/cgroup/pod/cpu.max", "400000 100000\n"}}) == 4);
  CHECK(threads({nested, {"sys/fs/cgroup/cpu.max", "300000 100000\n"}}) == 3);
  CHECK(threads({{"proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/job\n"},
                 {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                 {"sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "250000\n"},
                 {"sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n"}}) == 2);
}

}  // namespace
}  // namespace wick
