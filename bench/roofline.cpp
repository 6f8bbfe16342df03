// Draws the roofline. Kernels with no count of operations cannot stand in it, and get a chart of bytes a second.
#include <algorithm>
#include <cmath>
#include <map>

#include "bench/report.h"

namespace wick::bench {
namespace {

constexpr double kWidth = 900;
constexpr double kLeft = 70;
constexpr double kRight = 720;  // of a chart: the legend lies beyond
constexpr double kChartHeight = 400;
constexpr double kLineHeight = 16;
constexpr const char* kColours[] = {"#0072b2", "#e69f00", "#009e73", "#cc79a7",
                                    "#d55e00", "#56b4e9", "#7b3294", "#777"};

std::string escaped(const std::string& text) {
  std::string result;
  for (const char c : text) result += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string(1, c);
  return result;
}

std::string at(const char* name, double value) { return concat(" ", name, printed("='%.1f'", value)); }

std::string text(double x, double y, const std::string& words, const std::string& style = "") {
  return concat("<text", at("x", x), at("y", y), " ", style, ">", escaped(words), "</text>\n");
}

std::string line(double x1, double y1, double x2, double y2, const char* style) {
  return concat("<line", at("x1", x1), at("y1", y1), at("x2", x2), at("y2", y2), " ", style, "/>\n");
}

std::string on_threads(int threads) {
  return threads == 0 ? "" : concat(", ", threads, threads == 1 ? " thread" : " threads");
}

// Logarithmic, with a margin of a factor of two around what it covers.
struct Axis {
  double start;  // in pixels
  double end;
  double low = HUGE_VAL;
  double high = 0;

  void cover(double value) {
    if (value <= 0) return;
    low = std::min(low, value / 2);
    high = std::max(high, value * 2);
  }
  double operator()(double value) const { return start + (end - start) * std::log(value / low) / std::log(high / low); }
  std::vector<double> ticks() const {
    std::vector<double> all;
    for (int power = static_cast<int>(std::floor(std::log10(low))); std::pow(10, power) <= high; ++power) {
      for (const int step : {1, 2, 5}) {
        const double value = step * std::pow(10, power);
        if (value >= low && value <= high && (step == 1 || high / low < 1e4)) all.push_back(value);
      }
    }
    return all;
  }
};

class Picture {
 public:
  explicit Picture(const Report& report) : report_(report) {
    body_ = text(kLeft, 26, concat("wick-bench on ", report.hardware), "font-size='16' font-weight='bold'");
    std::vector<const Row*> counted;
    std::vector<const Row*> others;
    for (const Row& row : report.rows) {
      if (row.seconds > 0) (row.work.operations > 0 ? counted : others).push_back(&row);
    }
    if (!counted.empty()) draw_roofline(counted);
    if (!others.empty()) draw_bandwidths(others);
    draw_key();
  }

  std::string svg() const {
    return concat("<svg xmlns='http://www.w3.org/2000/svg'", at("width", kWidth), at("height", top_),
                  " font-family='sans-serif' font-size='12'>\n<rect width='100%' height='100%' fill='white'/>\n", body_,
                  "</svg>\n");
  }

 private:
  using Coordinate = double (*)(const Row&);

  void draw_roofline(const std::vector<const Row*>& rows) {
    const Coordinate intensity = [](const Row& row) { return row.work.operations / row.work.bytes; };
    const Coordinate rate = [](const Row& row) { return row.operations_per_second() / 1e9; };
    begin_chart(rows, intensity, rate);
    for (const Roof& roof : report_.roofs) {
      y_.cover(roof.operations_per_second / 1e9);
      if (roof.bytes_per_second > 0) x_.cover(roof.operations_per_second / roof.bytes_per_second / 4);
      if (roof.bytes_per_second > 0) x_.cover(roof.operations_per_second / roof.bytes_per_second * 4);
    }
    draw_axes("Operations for each byte", "GFLOP/s");
    for (const Roof& roof : report_.roofs) {
      if (roof.bytes_per_second > 0) draw_roof(roof);
    }
    draw_points(rows, intensity, rate);
  }

  void draw_roof(const Roof& roof) {
    const double slope = roof.bytes_per_second / 1e9;
    const double peak = roof.operations_per_second > 0 ? roof.operations_per_second / 1e9 : y_.high;
    const double first = std::max(x_.low, y_.low / slope);
    const double ridge = std::min(x_.high, peak / slope);
    if (first >= ridge) return;
    const double x = x_(first);
    const double y = y_(first * slope);
    const double degrees = std::atan2(y_(ridge * slope) - y, x_(ridge) - x) * 180 / M_PI;
    body_ += line(x, y, x_(ridge), y_(ridge * slope), "stroke='black' stroke-width='1.5'");
    body_ +=
        text(x + 16, y - 5, printed("main memory: %.0f GB/s", slope) + on_threads(roof.threads),
             concat("transform='rotate(", printed("%.1f ", degrees), printed("%.1f ", x), printed("%.1f", y), ")'"));
    if (roof.operations_per_second == 0) return;
    body_ += line(x_(ridge), y_(peak), kRight, y_(peak), "stroke='black' stroke-width='1.5'");
    body_ += text(kRight - 6, y_(peak) - 7, printed("FMAs: %.0f GFLOP/s", peak) + on_threads(roof.threads),
                  "text-anchor='end'");
  }

  void draw_bandwidths(const std::vector<const Row*>& rows) {
    const Coordinate size = [](const Row& row) { return row.work.bytes / 1e6; };
    const Coordinate rate = [](const Row& row) { return row.bytes_per_second() / 1e9; };
    begin_chart(rows, size, rate);
    for (const Row* row : rows) y_.cover(row->bandwidth / 1e9);
    draw_axes("MB in a call's arrays (a bar is the ceiling at that size)", "GB/s");
    for (const Row* row : rows) {
      if (row->bandwidth == 0) continue;
      const double y = y_(row->bandwidth / 1e9);
      body_ += line(x_(size(*row)) - 10, y, x_(size(*row)) + 10, y, "stroke='black' stroke-width='1.5'");
    }
    draw_points(rows, size, rate);
  }

  void begin_chart(const std::vector<const Row*>& rows, Coordinate x, Coordinate y) {
    x_ = {kLeft, kRight};
    y_ = {top_ + kChartHeight, top_};
    for (const Row* row : rows) {
      x_.cover(x(*row));
      y_.cover(y(*row));
    }
    top_ += kChartHeight + 64;
  }

  void draw_axes(const char* x_title, const char* y_title) {
    for (const double tick : x_.ticks()) {
      body_ += line(x_(tick), y_.start, x_(tick), y_.end, "stroke='#e4e4e4'");
      body_ += text(x_(tick), y_.start + 16, printed("%g", tick), "text-anchor='middle'");
    }
    for (const double tick : y_.ticks()) {
      body_ += line(kLeft, y_(tick), kRight, y_(tick), "stroke='#e4e4e4'");
      body_ += text(kLeft - 6, y_(tick) + 4, printed("%g", tick), "text-anchor='end'");
    }
    body_ += concat("<rect", at("x", kLeft), at("y", y_.end), at("width", kRight - kLeft), at("height", kChartHeight),
                    " fill='none' stroke='#888'/>\n");
    body_ += text((kLeft + kRight) / 2, y_.start + 36, x_title, "text-anchor='middle'");
    body_ += text(-(y_.start + y_.end) / 2, 22, y_title, "text-anchor='middle' transform='rotate(-90)'");
  }

  // Points are filled on the most threads, and the first such point of a case bears its number.
  void draw_points(const std::vector<const Row*>& rows, Coordinate x, Coordinate y) {
    int most = 0;
    for (const Row* row : rows) most = std::max(most, row->threads);
    std::vector<std::string> legend;
    for (const Row* row : rows) {
      const char* colour =
          kColours[colours_.emplace(row->variant, colours_.size()).first->second % std::size(kColours)];
      const auto dot = [&](double cx, double cy, const std::string& title) {
        return concat("<circle", at("cx", cx), at("cy", cy), " r='4' stroke-width='1.5' stroke='", colour, "' fill='",
                      row->threads == most ? colour : "none", "'><title>", escaped(title), "</title></circle>\n");
      };
      const std::string series = row->variant + on_threads(row->threads);
      body_ += dot(x_(x(*row)), y_(y(*row)), concat(row->name, ", ", series, printed(": %.3g", y(*row))));
      if (row->threads == most && (names_.empty() || names_.back() != row->name)) {
        names_.push_back(row->name);
        body_ += text(x_(x(*row)) + 6, y_(y(*row)) + 10, concat(names_.size()), "font-size='10'");
      }
      if (std::find(legend.begin(), legend.end(), series) != legend.end()) continue;
      legend.push_back(series);
      const double height = y_.end + kLineHeight * static_cast<double>(legend.size());
      body_ += dot(kRight + 16, height - 4, series) + text(kRight + 26, height, series, "font-size='11'");
    }
  }

  // The cases by number, in two columns, and the notes.
  void draw_key() {
    const size_t lines = (names_.size() + 1) / 2;
    for (size_t i = 0; i < names_.size(); ++i) {
      body_ += text(i < lines ? kLeft : kLeft + 410, top_ + kLineHeight * static_cast<double>(i % lines),
                    concat(i + 1, ": ", names_[i]), "font-size='11'");
    }
    top_ += kLineHeight * (static_cast<double>(lines) + 0.5);
    std::vector<std::string> notes;
    for (const Row& row : report_.rows) {
      const std::string note = concat(row.variant, ": ", row.note);
      if (row.note.empty() || std::find(notes.begin(), notes.end(), note) != notes.end()) continue;
      body_ += text(kLeft, top_, notes.emplace_back(note), "font-size='11'");
      top_ += kLineHeight;
    }
  }

  const Report& report_;
  std::string body_;
  double top_ = 44;  // of the room that is still free
  Axis x_ = {};
  Axis y_ = {};
  std::map<std::string, size_t> colours_;  // by variant
  std::vector<std::string> names_;         // of the cases that have a number
};

}  // namespace

std::string draw_roofline(const Report& report) { return Picture(report).svg(); }

}  // namespace wick::bench
