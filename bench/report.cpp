// The table and the JSON.
#include "bench/report.h"

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "runtime/format.h"

namespace wick::bench {
namespace {

using Json = nlohmann::ordered_json;

// Three digits or more, and nothing for what was not measured.
std::string figure(double value, const char* unit = "") {
  return value > 0 ? printed(value < 10 ? "%.2f" : value < 100 ? "%.1f" : "%.0f", value) + unit : "";
}

const char* bound_of(const Row& row) { return row.share == 0 ? "" : row.computes ? "FMA" : "memory"; }

Json or_null(double value) { return value > 0 ? Json(value) : Json(); }
Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json to_json(const std::vector<Row>& rows) {
  constexpr const char* kStatuses[] = {"right", "wrong", "skipped"};
  Json all = Json::array();
  for (const Row& row : rows) {
    all.push_back({{"case", row.name},
                   {"variant", row.variant},
                   {"threads", row.threads},
                   {"status", kStatuses[static_cast<int>(row.status)]},
                   {"reason", or_null(row.reason)},
                   {"error", row.status == Status::kSkipped ? Json() : Json(row.error)},
                   {"operations", or_null(row.work.operations)},
                   {"bytes", row.work.bytes},
                   {"seconds", or_null(row.seconds)},
                   {"spread", or_null(row.spread)},
                   {"speed", or_null(row.speed)},
                   {"gflops", or_null(row.operations_per_second() / 1e9)},
                   {"gb_per_second", or_null(row.bytes_per_second() / 1e9)},
                   {"ceiling_share", or_null(row.share)},
                   {"ceiling", or_null(bound_of(row))},
                   {"note", or_null(row.note)}});
  }
  return all;
}

}  // namespace

std::string printed(const char* format, double value) {
  char text[64];
  std::snprintf(text, sizeof text, format, value);
  return text;
}

Table::Table(const Report& report, const std::vector<Selected>& cases) {
  for (const auto& [which, variants] : cases) {
    name_width_ = std::max(name_width_, static_cast<int>(which.name.size()));
    for (const size_t i : variants) {
      variant_width_ = std::max(variant_width_, static_cast<int>(which.variants[i].name.size()));
    }
  }
  std::printf("wick %s on %s\n", version(), report.hardware.c_str());
  for (const std::string& line : report.libraries) std::puts(line.c_str());
  for (const Roof& roof : report.roofs) {
    if (roof.operations_per_second == 0) continue;
    std::printf("Ceilings on %d thread%s: %.0f GFLOP/s of FMAs, %.1f GB/s of reads from main memory\n", roof.threads,
                roof.threads == 1 ? "" : "s", roof.operations_per_second / 1e9, roof.bytes_per_second / 1e9);
  }
  std::printf("\n%-*s  %-*s  threads    error      time  spread   speed  GFLOP/s     GB/s  ceiling\n", name_width_,
              "case", variant_width_, "variant");
}

void Table::print(const std::vector<Row>& rows) {
  for (const Row& row : rows) {
    std::printf("%-*s  %-*s  %7s", name_width_, row.name.c_str(), variant_width_, row.variant.c_str(),
                row.threads > 0 ? concat(row.threads).c_str() : "");
    if (row.status != Status::kRight) {
      std::printf("  %s: %s\n", row.status == Status::kWrong ? "WRONG" : "skipped", row.reason.c_str());
      continue;
    }
    std::printf("  %7.1e", row.error);
    if (row.seconds > 0) {
      std::printf(" %9s %7s %7s %8s %8s", (row.seconds > 0 ? time_text(row.seconds) : "").c_str(),
                  figure(100 * row.spread, "%").c_str(), figure(row.speed, "x").c_str(),
                  figure(row.operations_per_second() / 1e9).c_str(), figure(row.bytes_per_second() / 1e9).c_str());
    }
    if (row.share > 0) std::printf("  %5s of %s", figure(100 * row.share, "%").c_str(), bound_of(row));
    if (!row.note.empty()) {
      const size_t place = std::find(notes_.begin(), notes_.end(), row.note) - notes_.begin();
      if (place == notes_.size()) notes_.push_back(row.note);
      std::printf(" [%zu]", place + 1);
    }
    std::puts("");
  }
  std::fflush(stdout);
}

void Table::print_notes() const {
  for (size_t i = 0; i < notes_.size(); ++i) std::printf("%s[%zu] %s\n", i == 0 ? "\n" : "", i + 1, notes_[i].c_str());
}

std::string to_json(const Report& report) {
  Json ceilings = Json::array();
  for (const Roof& roof : report.roofs) {
    ceilings.push_back({{"threads", roof.threads},
                        {"gflops", or_null(roof.operations_per_second / 1e9)},
                        {"gb_per_second", or_null(roof.bytes_per_second / 1e9)}});
  }
  const Json all = {{"version", version()}, {"hardware", report.hardware},     {"libraries", report.libraries},
                    {"ceilings", ceilings}, {"results", to_json(report.rows)}, {"totals", to_json(report.totals)}};
  return all.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace wick::bench
