// Draws line charts in SVG, and attention as a shaded table.
#include "train/pictures.h"

#include <algorithm>
#include <cmath>

#include "runtime/fail.h"
#include "runtime/format.h"
#include "runtime/quote.h"
#include "runtime/utf8.h"

namespace wick::train {
namespace {

// The edges of the plot within a picture of 460 by 240.
constexpr double kLeft = 62;
constexpr double kRight = 436;
constexpr double kTop = 10;
constexpr double kBottom = 204;

// A range that is widened to round numbers.
struct Axis {
  Axis(double least, double most, double finest_tick) {
    if (!(most - least > 1e-3 * std::max(std::abs(least), std::abs(most)))) {
      const double margin = std::max(least == 0 ? 1 : std::abs(least) / 10, finest_tick);
      least -= least == 0 ? 0 : margin;
      most += margin;
    }
    const double rough = std::max((most - least) / 5, finest_tick);
    const double power = std::pow(10, std::floor(std::log10(rough)));
    tick = power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
    first = std::floor(least / tick);
    intervals = static_cast<int>(std::ceil(most / tick) - first);
  }

  double at(int index) const { return (first + index) * tick; }
  double share(double value) const { return (value / tick - first) / intervals; }

  double tick;
  double first;  // in ticks
  int intervals;
};

// Whole numbers in full, so that neighbouring steps can be told apart.
std::string number(double value) {
  return std::abs(value) < 1e9 && value == std::round(value) ? grouped(std::llround(value)) : rounded_text(value);
}

std::string label(double x, double y, const char* anchor, const std::string& text) {
  return concat("<text x='", fixed(x, 1), "' y='", fixed(y, 1), "' text-anchor='", anchor, "'>", text, "</text>");
}

std::string plot(const Chart& chart, double last_step) {
  const auto height = [&](double value) { return chart.logarithmic ? std::log2(value) : value; };
  std::vector<std::pair<double, double>> points = chart.points;
  std::erase_if(points, [&](const auto& point) {
    return !std::isfinite(height(point.second)) || std::abs(point.second) > 1e200;
  });
  if (points.empty()) return label((kLeft + kRight) / 2, (kTop + kBottom) / 2, "middle", "nothing yet");

  const auto [least, most] = std::minmax_element(points.begin(), points.end(),
                                                 [](const auto& a, const auto& b) { return a.second < b.second; });
  const double end = std::max(last_step, 1.0);
  const Axis steps(0, end, 1);
  const Axis values(height(least->second), height(most->second), chart.logarithmic ? 1 : 1e-300);
  const auto x_of = [&](double step) { return kLeft + step / end * (kRight - kLeft); };
  const auto y_of = [&](double level) { return kBottom - values.share(level) * (kBottom - kTop); };

  std::string svg = label((kLeft + kRight) / 2, kBottom + 33, "middle", "step");
  for (int i = 0; steps.at(i) <= end; ++i) svg += label(x_of(steps.at(i)), kBottom + 17, "middle", number(steps.at(i)));
  for (int i = 0; i <= values.intervals; ++i) {
    const double y = y_of(values.at(i));
    svg += concat("<path d='M", kLeft, " ", fixed(y, 1), "H", kRight, "'/>",
                  label(kLeft - 6, y + 4, "end", number(chart.logarithmic ? std::exp2(values.at(i)) : values.at(i))));
  }
  std::string line;
  std::string marks;
  for (const auto& [step, value] : points) {
    const std::string x = fixed(x_of(step), 1);
    const std::string y = fixed(y_of(height(value)), 1);
    line += concat(x, ",", y, " ");
    if ((chart.marks_points && points.size() <= 100) || points.size() == 1) {
      marks += concat("<circle cx='", x, "' cy='", y, "' r='3'><title>step ", number(step), ": ", number(value),
                      "</title></circle>");
    }
  }
  return concat(svg, "<polyline points='", line, "'/>", marks);
}

}  // namespace

const std::string_view kPictureStyle = R"(
figure { margin: 0; }
figcaption { font-weight: 600; margin-bottom: 0.3em; overflow-wrap: anywhere; }
svg text { font-size: 11px; fill: currentColor; }
svg path { stroke: #8884; }
svg polyline { fill: none; stroke: #2f7fd8; stroke-width: 1.5; stroke-linejoin: round; }
svg circle { fill: #2f7fd8; }
.attention { border-collapse: collapse; font-size: 12px; line-height: 1; }
.attention th { font-weight: normal; padding: 2px 4px; white-space: pre; }
.attention thead th { vertical-align: bottom; padding: 3px 0; }
.attention .long { writing-mode: vertical-rl; }
.attention td { min-width: 16px; height: 16px; padding: 0; border: 1px solid #8882; }
)";

std::string html_text(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    escaped += std::string_view("&<>\"'").find(c) == std::string_view::npos ? std::string(1, c) : concat("&#", +c, ";");
  }
  return escaped;
}

std::string draw(const Chart& chart, double last_step) {
  const std::string title = html_text(chart.title);
  return concat("<figure><figcaption>", title, "</figcaption><svg viewBox='0 0 460 240' role='img' aria-label='", title,
                "'>", plot(chart, last_step), "</svg></figure>\n");
}

std::string draw_attention(const Sample& sample) {
  if (!sample.attention.defined()) return "";
  std::string html = "<table class='attention'><thead><tr><th></th>";
  for (const std::string& token : sample.columns) {
    std::string_view rest = token;
    if (!rest.empty()) take_code_point(rest);
    html += concat("<th><span", rest.empty() ? "" : " class='long'", ">", html_text(token), "</span></th>");
  }
  html += "</tr></thead>";
  const std::vector<double> weights = sample.attention.to_vector<double>();
  auto weight = weights.begin();
  for (const std::string& token : sample.rows) {
    html += concat("<tr><th>", html_text(token), "</th>");
    for (size_t column = 0; column < sample.columns.size(); ++column) {
      const std::string shade = fixed(*weight++, 2);
      html += concat("<td title='", shade, "' style='background:rgba(47,127,216,", shade, ")'></td>");
    }
    html += "</tr>\n";
  }
  return html + "</table>";
}

}  // namespace wick::train
