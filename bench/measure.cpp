// The speed of a shared machine changes from moment to moment, so the variants and the ceilings take short turns, and
// each ratio is the median of those within a round.
#include "bench/measure.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <thread>

#include "bench/ceilings.h"
#include "bench/trial.h"

namespace wick::bench {
namespace {

constexpr double kTurnSeconds = 4e-3;
constexpr double kLongCallSeconds = 0.05;  // beside which cold caches and sleeping threads cost nothing
constexpr size_t kFewestTurns = 3;
constexpr double kMainMemoryBytes = 256e6;
// A GPU has no loop for the arithmetic ceiling, so only what has fewer operations for each byte gets a share.
constexpr double kMemoryBoundIntensity = 4;

double quantile(std::vector<double> values, double share) {
  if (values.empty()) return 0;
  std::sort(values.begin(), values.end());
  return values[static_cast<size_t>(share * static_cast<double>(values.size()))];
}

double median(const std::vector<double>& values) { return quantile(values, 0.5); }

// As Linux tells, and otherwise 0.
int running_threads() {
  int count = 0;
  std::error_code absent;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", absent)) {
    std::string line;
    std::getline(std::ifstream(task.path() / "stat"), line);
    count += line.find(") R ") != std::string::npos ? 1 : 0;
  }
  return count;
}

// A pool's threads spin for a while after their work, and would take cores from another pool. False if some go on.
bool wait_for_other_threads() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  while (running_threads() > 1) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

// The turns of one variant. It has one in each round until its time is used up.
struct Contestant {
  size_t variant;
  bool may_have_threads;
  Row* row;
  double spent = 0;
  std::vector<double> times;
  std::vector<double> compute_shares;
  std::vector<double> memory_shares;

  // False if its threads have kept spinning.
  bool take_turn(const Trial& trial) {
    if (may_have_threads) wait_for_other_threads();
    // Calls that are not counted wake the threads, fill the caches, and tell how many calls make a turn.
    double time = trial.seconds(variant, 1);
    int64_t calls = 1;
    if (time < kLongCallSeconds) {
      const auto calls_in = [&](double seconds) { return 1 + std::llround(seconds / std::max(time, 1e-8)); };
      if (time < kTurnSeconds) {
        calls = calls_in(kTurnSeconds);
        time = trial.seconds(variant, calls) / static_cast<double>(calls);
      }
      calls = calls_in(kTurnSeconds);
      time = trial.seconds(variant, calls);
    }
    spent += time;
    times.push_back(time / static_cast<double>(calls));
    return !may_have_threads || wait_for_other_threads();
  }

  void summarize(const Contestant& first) const {
    std::vector<double> speeds(std::min(times.size(), first.times.size()));
    for (size_t round = 0; round < speeds.size(); ++round) speeds[round] = first.times[round] / times[round];
    row->seconds = median(times);
    row->spread = (quantile(times, 0.75) - quantile(times, 0.25)) / row->seconds;
    row->speed = median(speeds);
    row->computes = median(compute_shares) > median(memory_shares);
    row->share = median(row->computes ? compute_shares : memory_shares);
  }
};

// The first call wakes the threads, and brings the ceiling's array back into the caches.
double warmed_up(const Ceiling& ceiling) {
  ceiling();
  return ceiling();
}

void race(const Trial& trial, std::vector<Contestant>& all, Work work, Device device, double seconds) {
  Ceiling arithmetic;
  Ceiling memory;
  if (!device.is_cuda()) {
    if (work.operations > 0 && !work.beyond_fma) arithmetic = fma_ceiling();
    memory = read_ceiling(work.bytes);
  } else if (work.operations < kMemoryBoundIntensity * work.bytes) {
    memory = copy_ceiling(work.bytes, device);
  }
  const auto goes_on = [&](const Contestant& one) {
    return one.spent < seconds || one.times.size() < (seconds > 0 ? kFewestTurns : 1);
  };
  std::vector<double> bandwidths;
  std::string spinner;
  for (size_t round = 0; spinner.empty() && std::any_of(all.begin(), all.end(), goes_on); ++round) {
    const double operations_per_second = arithmetic ? warmed_up(arithmetic) : 0;
    if (memory) bandwidths.push_back(warmed_up(memory));
    for (size_t i = 0; i < all.size(); ++i) {
      Contestant& one = all[(round + i) % all.size()];  // each in turn follows the ceiling's array in the caches
      if (!goes_on(one)) continue;
      if (!one.take_turn(trial) && spinner.empty()) spinner = one.row->variant;
      const double time = one.times.back();
      if (arithmetic) one.compute_shares.push_back(work.operations / time / operations_per_second);
      if (memory) one.memory_shares.push_back(work.bytes / time / bandwidths.back());
    }
  }
  for (const Contestant& one : all) {
    one.summarize(all[0]);
    one.row->bandwidth = median(bandwidths);
    if (!spinner.empty()) one.row->note = concat("Threads kept spinning after ", spinner, ", so timing stopped early.");
  }
}

void check(const Trial& trial, size_t variant, Row& row, const char* when) {
  const Verdict verdict = trial.check(variant);
  row.error = std::max(row.error, verdict.error);
  if (verdict.flaw.empty()) return;
  row = {row.name, row.variant, row.threads, Status::kWrong, when + verdict.flaw, verdict.error, row.work};
}

std::string note_on(const Variant& variant, const Row& row) {
  if (variant.algorithm != nullptr && !row.work.beyond_fma) {
    return concat("Rates count the operations of the plain formula. The ", variant.algorithm,
                  " algorithm does fewer, and so can exceed the FMA ceiling.");
  }
  if (row.share <= 1.05) return "";
  return row.computes
             ? "This exceeds the FMA ceiling: the variant does less than is counted, or the machine is busy."
             : "This exceeds the ceiling of a plain loop: some bytes come from a nearer cache, or are written.";
}

}  // namespace

std::vector<Row> measure(const Selected& selected, Device device, const std::vector<int>& threads,
                         std::optional<double> seconds) {
  const kernels::FlushDenormals flush;
  const Case& which = selected.which;
  const Trial trial(which, device, Inputs::kOrdinary);
  std::optional<Trial> hard;
  if (trial.has_hard_form()) hard.emplace(which, device, Inputs::kHard);
  Work work = which.work;
  if (work.bytes == 0) work.bytes = trial.bytes();
  std::vector<Row> rows;
  rows.reserve(threads.size() * selected.variants.size());  // contestants point into it
  for (const int count : threads) {
    set_num_threads(count);
    std::vector<Contestant> contestants;
    for (const size_t i : selected.variants) {
      Row& row = rows.emplace_back(Row{which.name, which.variants[i].name, device.is_cuda() ? 0 : count});
      row.work = work;
      if (trial.can_run(i)) {
        check(trial, i, row, "");
        if (hard && row.status == Status::kRight) check(*hard, i, row, "on hard inputs, ");
      } else {
        row.status = Status::kSkipped;
        row.reason = "it does not take these arguments";
      }
      if (row.status == Status::kRight) contestants.push_back({i, which.variants[i].added && !device.is_cuda(), &row});
    }
    if (!seconds || contestants.empty()) continue;
    wait_for_other_threads();
    race(trial, contestants, work, device, *seconds);
    for (const Contestant& one : contestants) {
      if (one.row->note.empty()) one.row->note = note_on(which.variants[one.variant], *one.row);
      check(trial, one.variant, *one.row, "after timing, ");
    }
  }
  return rows;
}

Roof measure_roof(Device device, int threads) {
  const auto typical = [](const Ceiling& ceiling, int runs) {
    std::vector<double> rates(ceiling ? runs : 0);
    for (double& rate : rates) rate = ceiling();
    return median(rates);
  };
  if (device.is_cuda()) return {.bytes_per_second = typical(copy_ceiling(kMainMemoryBytes, device), 5)};
  set_num_threads(threads);
  return {threads, typical(fma_ceiling(), 50), typical(read_ceiling(kMainMemoryBytes), 7)};
}

}  // namespace wick::bench
