// The profiler's rows, its table and its trace.
#include "wick/profiler.h"

#include <algorithm>
#include <atomic>
#include <nlohmann/json.hpp>
#include <thread>

#include "tests/support/check.h"
#include "tests/support/temp_dir.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

using Json = nlohmann::json;

ProfileRow row_of(const Profiler& profiler, const std::string& op, const std::string& kernel) {
  for (const ProfileRow& row : profiler.rows()) {
    if (row.op == op && row.kernel == kernel) return row;
  }
  FAIL("there is no row for ", op, " in\n", profiler.table());
  return {};
}

Json trace_of(const Profiler& profiler) {
  const TempDir folder;
  profiler.save_trace(folder.path("trace.json"));
  return Json::parse(read_file(folder.path("trace.json")));
}

std::vector<Json> events_with(const Json& trace, const char* field, const std::string& value) {
  std::vector<Json> found;
  for (const Json& event : trace["traceEvents"]) {
    if (event.value(field, "") == value) found.push_back(event);
  }
  return found;
}

TEST_CASE("the profiler counts calls, operations and bytes, forward and backward") {
  const Tensor x = randn({5, 7});
  const Tensor weight = randn({3, 7}).requires_grad_();
  Profiler profiler;
  for (int i = 0; i < 2; ++i) linear(x, weight).backward(ones({5, 3}));
  const Tensor sum = x.to(kFloat16) + ones(7);
  profiler.stop();
  linear(x, weight);

  for (const char* op : {"linear", "linear backward"}) {
    const ProfileRow row = row_of(profiler, op, "gemm");
    CHECK(row.calls == 2);
    CHECK(row.operations == 2 * 2 * 5 * 7 * 3);
    CHECK(row.bytes == 2 * 4 * (35 + 21 + 15));
    CHECK(row.variant == kernel_variants().front());
    CHECK(row.seconds > 0);
  }
  CHECK(row_of(profiler, "add", "add").bytes == 35 * 2 + 7 * 4 + 35 * 4);
  CHECK(row_of(profiler, "add to grad", "add").calls == 1);
  const std::vector<ProfileRow> rows = profiler.rows();
  CHECK(std::is_sorted(rows.rbegin(), rows.rend(), [](auto& a, auto& b) { return a.seconds < b.seconds; }));
  CHECK(profiler.table().find("linear backward  gemm") != std::string::npos);
  CHECK(profiler.table(1).find(std::to_string(rows.size() - 1) + " more") != std::string::npos);
}

TEST_CASE("the profiler counts what convolution and attention compute, and names the variant that ran") {
  const Tensor image = randn({2, 4, 8, 8});
  const Tensor tokens = randn({5, 2, 8}).requires_grad_();
  const Packing packing({2, 3});
  const Profiler profiler;
  set_kernel_variant("reference");
  conv2d(image, randn({6, 2, 3, 3}), {}, 1, 0, 1, 2);
  set_kernel_variant("");
  packed_attention(tokens, tokens, tokens, packing, packing, {.causal = Causal::kTopLeft}).sum().backward();
  autograd::checkpoint([](const Tensor& x) { return sin(cos(x)); }, tokens).sum().backward();

  CHECK(row_of(profiler, "conv2d", "conv").variant == "reference");
  CHECK(row_of(profiler, "conv2d", "conv").operations == 2 * (2 * 6 * 6 * 6) * (2 * 9));
  const int product = 2 * (3 + 6) * 2 * 8;  // over the pairs that see each other
  CHECK(row_of(profiler, "packed_attention", "attention").operations == 2 * product);
  CHECK(row_of(profiler, "packed_attention backward", "attention_backward").operations == 5 * product);
  CHECK(row_of(profiler, "cos recomputed", "cos").calls == 1);
}

TEST_CASE("a trace has nested spans, each thread, and memory over time, and users' names stay text") {
  const Profiler profiler;
  const int64_t before = memory_stats().allocated;
  {
    const ProfileSpan span("a \"span\"\\\n\xff");
    relu(ones(1 << 18));
  }
  std::thread([] { neg(ones(3)); }).join();
  neg(ones(1));

  const Json trace = trace_of(profiler);
  const Json span = events_with(trace, "cat", "span").at(0);
  const Json kernel = events_with(trace, "name", "relu").at(0);
  CHECK(span["name"] == R"(a "span"\\n\xff)");
  CHECK(kernel["args"]["kernel"] == "relu");
  CHECK(span["tid"] == kernel["tid"]);
  CHECK(span["ts"] <= kernel["ts"]);
  CHECK(span["dur"] >= kernel["dur"]);
  CHECK(events_with(trace, "name", "neg").at(0)["tid"] != kernel["tid"]);
  std::vector<int64_t> readings;
  for (const Json& event : events_with(trace, "ph", "C")) {
    if (event["args"].contains("allocated")) readings.push_back(event["args"]["allocated"].get<int64_t>() - before);
  }
  CHECK(*std::max_element(readings.begin(), readings.end()) >= 2 << 20);
  CHECK(readings.back() < 1 << 10);
}

TEST_CASE("a trace shows the tasks that other threads ran for a kernel") {
  const int usual = get_num_threads();
  set_num_threads(2);
  const auto elsewhere = [](void* /*user*/, int /*count*/, void (*work)(void*, int), void* shared) {
    std::thread(work, shared, 1).join();
  };
  const Tensor x = ones(1 << 18);
  set_executor({.run = elsewhere});
  const Profiler profiler;
  relu(x);
  set_executor({});
  set_num_threads(usual);

  const Json trace = trace_of(profiler);
  const Json tasks = events_with(trace, "cat", "tasks").at(0);
  CHECK(tasks["name"] == "relu");
  CHECK(tasks["tid"] != events_with(trace, "cat", "kernel").at(0)["tid"]);
}

TEST_CASE("a full trace says so, and the table goes on") {
  const Tensor x = ones(3);
  const Profiler profiler({.max_events = 4});
  for (int i = 0; i < 10; ++i) neg(x);
  CHECK(row_of(profiler, "neg", "neg").calls == 10);
  CHECK(trace_of(profiler)["otherData"]["dropped_events"] == 8);  // of ten calls and two readings
  CHECK(profiler.table().find("The trace lacks its last 8 events") != std::string::npos);
}

TEST_CASE("one profiler records at a time, and may end while other threads compute") {
  std::atomic<bool> done = false;
  std::thread other([&] {
    while (!done) {
      const ProfileSpan span("work");
      neg(ones(100));
    }
  });
  for (int i = 0; i < 20; ++i) {
    const Profiler profiler;
    while (profiler.rows().empty()) std::this_thread::yield();
    check_throws([] { const Profiler second; }, "another profiler is recording");
  }
  done = true;
  other.join();
  check_throws([] { Profiler().save_trace("/nonexistent/trace.json"); }, "/nonexistent/trace.json");
}

}  // namespace
}  // namespace wick::test
