// Reads wick-bench's command line, runs the cases and prints their figures.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <map>

#include "bench/bench.h"
#include "bench/report.h"
#include "bench/rivals.h"
#include "runtime/file.h"

namespace wick::bench {
namespace {

struct Options {
  Selection selection;
  std::string device = "cpu";
  std::vector<int> threads = {get_num_threads()};
  double seconds = 0.2;
  std::vector<std::string> plugins;
  std::string openblas;
  std::string roofline;
  bool check = false;
  bool list = false;
  bool json = false;
};

void declare(CLI::App& app, Options& options) {
  const auto add_list = [&](const char* name, auto& values, const char* help) {
    return app.add_option(name, values, help)->delimiter(',')->allow_extra_args(false)->type_name("LIST");
  };
  Selection& selection = options.selection;
  add_list("kernel,--kernel", selection.kernels, "Kernels (default: all, or those that --load adds to)")
      ->allow_extra_args();
  add_list("--shape", selection.shapes, "Shapes in place of the built-in ones");
  add_list("--dtype", selection.dtypes, "Dtypes in place of the built-in ones");
  add_list("--form", selection.forms, "Forms (default: all, or with --shape the first)");
  add_list("--case", selection.names, "Only the cases with such names");
  add_list("--variant", selection.variants, "Variants (default: all but the reference)");
  add_list("--threads", options.threads, "Numbers of threads (default: all usable CPUs)")->check(CLI::Range(1, 1024));
  app.add_option("--device", options.device, "cpu (the default), cuda or cuda:N");
  app.add_option("--seconds", options.seconds, "For each variant (default: 0.2)")->check(CLI::Range(0.0, 3600.0));
  app.add_option("--load", options.plugins, "A shared library with variants of your own (repeatable)")
      ->allow_extra_args(false)
      ->type_name("FILE");
  app.add_option("--openblas", options.openblas, "OpenBLAS's file (default: libopenblas.so.0, if it is there)");
  CLI::Option* roofline = app.add_option("--roofline", options.roofline, "An SVG file to draw the roofline in");
  app.add_flag("--json", options.json, "Print one JSON object, and no table");
  app.add_flag("--check", options.check, "Check the variants, and time nothing")->excludes(roofline);
  app.add_flag("--list", options.list, "Name the cases and their variants, and run nothing")->excludes(roofline);
  app.footer(
      [] { return "A LIST has commas between its items. * and ? match as in the shell.\n" + describe_families(); });
}

std::string hardware_of(Device device) {
  if (device.is_cuda()) return cuda::properties(device).name;
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line);) {
    if (line.starts_with("model name")) return line.substr(std::min(line.find(':') + 2, line.size()));
  }
  return "a CPU";
}

// Sums over the cases that make up a network, each by its first timed variant, which is the one that a call would pick.
class Totals {
 public:
  void add(const Case& which, const std::vector<Row>& rows) {
    int last_threads = -1;
    for (const Row& row : rows) {
      if (which.total.empty() || row.seconds == 0 || row.threads == last_threads) continue;
      last_threads = row.threads;
      Sum& sum = sums_[{which.total, row.threads}];
      sum.row.work.operations += which.repeats * row.work.operations;
      sum.row.work.bytes += which.repeats * row.work.bytes;
      sum.row.seconds += which.repeats * row.seconds;
      sum.row.error = std::max(sum.row.error, row.error);
      sum.seconds_at_ceiling += which.repeats * row.seconds * row.share;
      sum.calls += which.repeats;
      if (row.computes && !row.note.empty()) sum.row.note = row.note;
    }
  }

  std::vector<Row> rows() const {
    std::vector<Row> all;
    for (const auto& [key, sum] : sums_) {
      Row& row = all.emplace_back(sum.row);
      row.name = concat(key.first, ", ", sum.calls, " calls");
      row.variant = "first";
      row.threads = key.second;
      row.share = sum.seconds_at_ceiling / row.seconds;
      row.computes = true;
    }
    return all;
  }

 private:
  struct Sum {
    Row row;
    double seconds_at_ceiling = 0;
    int calls = 0;
  };
  std::map<std::pair<std::string, int>, Sum> sums_;
};

void list(const std::vector<Selected>& cases) {
  for (const auto& [which, variants] : cases) {
    std::string line = which.name;
    for (const size_t i : variants) line += " " + which.variants[i].name;
    std::puts(line.c_str());
  }
}

// Gives the plug-ins' variants, whose kernels are selected unless the command line names some.
std::vector<AddedVariant> load_plugins(Options& options, Report& report) {
  const auto before = std::ssize(added_variants());
  for (const std::string& path : options.plugins) report.libraries.push_back(load_plugin(path));
  const std::vector<AddedVariant> loaded(added_variants().begin() + before, added_variants().end());
  Selection& selection = options.selection;
  if (loaded.empty() || !selection.kernels.empty()) return loaded;
  for (const AddedVariant& one : loaded) {
    if (Variant{.backend = one.needs}.runs_on(selection.device)) selection.kernels.push_back(one.kernel);
  }
  if (selection.kernels.empty()) fail("--load", "no loaded variant can run on ", selection.device, " here");
  return loaded;
}

bool checks_any(const std::vector<Row>& rows, const std::vector<AddedVariant>& variants) {
  for (const Row& row : rows) {
    for (const AddedVariant& one : variants) {
      if (row.status != Status::kSkipped && row.variant == one.name && row.name.starts_with(one.kernel + "/"))
        return true;
    }
  }
  return false;
}

int run_cases(const Options& options, const std::vector<Selected>& cases, const std::vector<AddedVariant>& loaded,
              Report& report) {
  const Device device = options.selection.device;
  std::optional<AtomicFile> picture;
  if (!options.roofline.empty()) picture.emplace(options.roofline);  // before the minutes that a run may take
  report.hardware = hardware_of(device);
  if (device.is_cuda() ? picture.has_value() : !options.check) {
    for (const int threads : options.threads) report.roofs.push_back(measure_roof(device, threads));
  }

  std::optional<Table> table;
  if (!options.json) table.emplace(report, cases);
  Totals totals;
  for (const Selected& one : cases) {
    const auto rows =
        measure(one, device, options.threads, options.check ? std::nullopt : std::optional(options.seconds));
    if (table) table->print(rows);
    totals.add(one.which, rows);
    report.rows.insert(report.rows.end(), rows.begin(), rows.end());
  }
  report.totals = totals.rows();
  if (table) {
    table->print(report.totals);
    table->print_notes();
  } else {
    std::puts(to_json(report).c_str());
  }
  if (picture) {
    picture->write(draw_roofline(report));
    picture->commit();
  }

  const auto count = [&](Status status) {
    return std::count_if(report.rows.begin(), report.rows.end(), [&](const Row& row) { return row.status == status; });
  };
  if (count(Status::kWrong) > 0)
    fail("wick-bench", count(Status::kWrong), " of ", report.rows.size(), " results are wrong");
  if (count(Status::kRight) == 0) fail("wick-bench", "no variant takes the arguments of these cases");
  // Otherwise wick's own variants would pass in their place.
  if (!loaded.empty() && !checks_any(report.rows, loaded)) fail("--load", "no loaded variant ran on these cases");
  return 0;
}

}  // namespace

int run(int argc, const char* const* argv) {
  Options options;
  CLI::App app("Checks the variants of wick's kernels against their references, and times them side by side.");
  int failure = 2;
  try {
    declare(app, options);
    app.parse(argc, argv);
    Selection& selection = options.selection;
    selection.device = options.device.c_str();
    check_available(selection.device);
    if (selection.device.is_cuda()) options.threads.resize(1);
    Report report;
    const std::vector<AddedVariant> loaded = load_plugins(options, report);
    if (!selection.device.is_cuda() && selection.has_kernel("gemm")) {
      for (const std::string& line : add_rivals(options.openblas)) report.libraries.push_back(line);
    }
    const std::vector<Selected> cases = select(selection);
    failure = 1;
    if (!options.list) return run_cases(options, cases, loaded, report);
    list(cases);
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    std::fflush(stdout);
    std::fprintf(stderr, "%s\n", error.what());
    return failure;
  }
}

}  // namespace wick::bench
