// Runs folders in the form of ONNX's backend tests: model.onnx, and test_data_set_N with input_N.pb and output_N.pb.
//
//   onnx-cases FOLDER [--only REGEX] [--rtol R] [--atol A] [--of-largest S] [--device D] [--time SECONDS] [--profile
//   ROWS]
//
// It prints a line for each case: "passed", "refused" on opening, "failed" with an error in a run, or "wrong". A result
// may differ by atol + rtol |expected| + S max |expected|. The status is 1 if any is wrong.
// With --time it tries the plan alone, and times it on the last data set. --profile then lists nodes and kernels.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <map>
#include <regex>

#include "onnx/file/tensors.h"
#include "runtime/fail.h"
#include "runtime/format.h"
#include "wick/onnx.h"
#include "wick/profiler.h"
#include "wick/system.h"

namespace {

namespace fs = std::filesystem;
using namespace wick;
using Flags = std::map<std::string, std::string>;

struct DataSet {
  std::vector<Tensor> inputs, outputs;
};

std::vector<Tensor> read_tensors(const fs::path& folder, const char* kind) {
  std::vector<Tensor> tensors;
  for (fs::path path; fs::exists(path = folder / concat(kind, "_", tensors.size(), ".pb"));) {
    tensors.push_back(onnx::read_tensor_file(path));
  }
  return tensors;
}

std::string mismatch(const Tensor& actual, const Tensor& expected, const Flags& flags) {
  if (actual.dtype() != expected.dtype() || actual.sizes() != expected.sizes()) {
    return concat(actual.dtype(), " ", actual.sizes(), " for ", expected.dtype(), " ", expected.sizes());
  }
  if (!expected.is_floating_point()) return equal(actual.cpu(), expected) ? "" : "other integers";
  const std::vector<double> got = actual.to_vector<double>(), wanted = expected.to_vector<double>();
  double largest = 0;
  for (const double value : wanted) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  // ONNX's own runner allows bfloat16 two of its steps.
  const double rtol = std::max(std::stod(flags.at("--rtol")), expected.dtype() == kBFloat16 ? 0x1p-6 : 0);
  const double atol = std::stod(flags.at("--atol")) + std::stod(flags.at("--of-largest")) * largest;
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
    if (std::isfinite(wanted[i]) && std::abs(got[i] - wanted[i]) <= atol + rtol * std::abs(wanted[i])) continue;
    return concat("element ", i, " is ", got[i], " for ", wanted[i]);
  }
  return "";
}

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

std::string timing(const onnx::Model& model, const std::vector<Tensor>& inputs, const Flags& flags) {
  std::vector<Tensor> outputs;
  std::vector<double> times;
  for (const double end = now() + std::stod(flags.at("--time")); times.empty() || now() < end;) {
    const double start = now();
    model.run(inputs, outputs);
    times.push_back(now() - start);
  }
  std::ranges::sort(times);
  const std::string text = concat("median ", time_text(times[times.size() / 2]), ", least ", time_text(times[0]),
                                  ", peak of tensors ", size_text(static_cast<double>(memory_stats().peak_allocated)));
  const int64_t rows = std::stoll(flags.at("--profile"));
  if (rows == 0) return text;
  const Profiler profiler({.max_events = 0});
  for (size_t run = 0; run < 10; ++run) model.run(inputs, outputs);
  return concat(text, "\nTen runs:\n", profiler.span_table(rows), profiler.table(rows));
}

// The verdict and its reason.
std::pair<std::string, std::string> run_case(const fs::path& folder, const Flags& flags) {
  const char* verdict = "refused";
  try {
    for (const bool optimize : {true, false}) {
      reset_peak_memory_stats();
      const auto model =
          onnx::Model::load(folder / "model.onnx", {.device = Device(flags.at("--device")), .optimize = optimize});
      verdict = "failed";
      std::vector<DataSet> sets;
      for (fs::path path; fs::exists(path = folder / concat("test_data_set_", sets.size()));) {
        sets.push_back({read_tensors(path, "input"), read_tensors(path, "output")});
      }
      if (sets.empty()) return {verdict, "it has no data"};
      // A plan is made over the first runs, and must then serve other values too.
      const size_t runs = sets.size() + (optimize ? 3 : 0);
      std::vector<Tensor> outputs;
      for (size_t run = 0; run < runs; ++run) {
        const DataSet& set = sets[optimize ? std::max<size_t>(run, 3) - 3 : run];
        model.run(set.inputs, outputs);
        if (outputs.size() != set.outputs.size()) return {"wrong", concat(outputs.size(), " outputs")};
        for (size_t i = 0; i < outputs.size(); ++i) {
          const std::string reason = mismatch(outputs[i], set.outputs[i], flags);
          if (reason.empty()) continue;
          return {"wrong", concat(optimize ? "with" : "without", " a plan, run ", run, ", output ", i, ": ", reason)};
        }
      }
      if (!flags.at("--time").empty()) return {"passed", timing(model, sets.back().inputs, flags)};
    }
  } catch (const Error& error) {
    return {verdict, std::regex_replace(error.what(), std::regex("^.*model\\.onnx: |\n "), "")};
  }
  return {"passed", ""};
}

}  // namespace

int main(int argc, char** argv) try {
  Flags flags = {{"--only", ""},      {"--rtol", "1e-3"}, {"--atol", "1e-7"}, {"--of-largest", "0"},
                 {"--device", "cpu"}, {"--time", ""},     {"--profile", "0"}};
  if (argc % 2 != 0) throw Error("usage: onnx-cases FOLDER [FLAG VALUE]...");
  for (int i = 2; i < argc; i += 2) flags.at(argv[i]) = argv[i + 1];
  const std::regex only(flags.at("--only"));
  std::vector<fs::path> cases;
  for (const fs::directory_entry& entry : fs::directory_iterator(argv[1])) {
    if (std::regex_search(entry.path().filename().string(), only)) cases.push_back(entry.path());
  }
  std::ranges::sort(cases);
  std::map<std::string, int> counts;
  for (const fs::path& folder : cases) {
    const auto [verdict, reason] = run_case(folder, flags);
    ++counts[verdict];
    std::printf("%s %s %s\n", verdict.c_str(), folder.filename().c_str(), reason.c_str());
    std::fflush(stdout);
  }
  std::printf("%d passed, %d refused, %d failed, %d wrong\n", counts["passed"], counts["refused"], counts["failed"],
              counts["wrong"]);
  return counts["wrong"] > 0 ? 1 : 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
