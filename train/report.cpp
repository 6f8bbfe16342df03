// Lays out the report's page. All text passes through html_text(), and the page's policy forbids scripts as well.
#include "train/report.h"

#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/format.h"
#include "train/pictures.h"
#include "train/recipe.h"

namespace wick::train {
namespace {

// How a report is known, also that of an earlier release.
constexpr std::string_view kOpening = R"(<!DOCTYPE html>
<html lang='en'>
<meta charset='utf-8'>
<meta name='generator' content='wick'>
)";

constexpr std::string_view kHead =
    R"(<meta http-equiv='Content-Security-Policy' content="default-src 'none'; style-src 'unsafe-inline'">
<meta name='viewport' content='width=device-width, initial-scale=1'>
<title>Training report</title>
<style>
:root { color-scheme: light dark; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em; }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(24em, 100%), 1fr)); gap: 1.5em; }
.samples { display: flex; flex-wrap: wrap; gap: 2em; }
.samples figure { max-width: 100%; overflow-x: auto; }
.samples p { margin: 0 0 0.4em; }
.right { color: #1a9850; }
.wrong { color: #e0443e; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0.1em 1.5em; }
dd { margin: 0; overflow-wrap: anywhere; })";

std::string overview(const Report& report) {
  const Progress& now = report.progress;
  std::string html =
      concat("<p>", now.step == now.total_steps && report.failure.empty() ? "Finished" : "Unfinished", ": step ",
             grouped(now.step), " of ", grouped(now.total_steps), ", in epoch ", grouped(now.epoch), ".");
  if (now.step > 0) html += concat(" The loss is ", rounded_text(now.loss), ".");
  if (now.best_score) {
    html += concat(" The saved model is that of step ", grouped(now.best_step), ", whose held-out ",
                   html_text(report.plan.score_name), " is <b>", rounded_text(*now.best_score), "</b>.");
  }
  if (now.skipped_steps > 0) html += concat(" Steps skipped for overflow: ", grouped(now.skipped_steps), ".");
  html += "</p>\n";
  return report.failure.empty() ? html : concat(html, "<p class='wrong'>", html_text(report.failure), "</p>\n");
}

std::string charts(const Report& report) {
  const bool scales = *report.recipe.precision == kFloat16;
  Chart loss{"Training loss"};
  Chart score{.title = "Held-out " + report.plan.score_name, .marks_points = true};
  Chart lr{"Learning rate"};
  Chart scale{.title = scales ? "Loss scale" : "Loss scale (only fp16 needs one)", .logarithmic = true};
  for (const Curves::Stretch& stretch : report.curves.stretches()) {
    if (stretch.count > 0) loss.points.emplace_back(stretch.last_step, stretch.loss_sum / stretch.count);
    lr.points.emplace_back(stretch.last_step, stretch.lr);
    scale.points.emplace_back(stretch.last_step, stretch.loss_scale);
  }
  for (const auto& [step, value] : report.curves.evaluations()) score.points.emplace_back(step, value);

  std::string html = "<div class='charts'>\n";
  for (const Chart* chart : {&loss, &score, &lr, &scale})
    html += draw(*chart, static_cast<double>(report.progress.step));
  return html + "</div>\n";
}

std::string predictions(const Report& report) {
  if (report.samples.empty()) return "";
  std::string html =
      concat("<h2>Predictions</h2>\n<p>Held-out examples, by the weights of step ", grouped(report.progress.step), ".",
             report.samples.front().attention.defined()
                 ? " Each row of a map shows where the model looked to write that token."
                 : "",
             "</p>\n<div class='samples'>\n");
  for (const Sample& sample : report.samples) {
    const bool right = sample.prediction == sample.expected;
    html += concat("<figure><figcaption><bdi>", html_text(sample.input), "</bdi></figcaption><p><bdi class='",
                   right ? "right" : "wrong", "'>", html_text(sample.prediction), "</bdi>",
                   right ? " is right" : concat(" should be <bdi>", html_text(sample.expected), "</bdi>"), "</p>",
                   draw_attention(sample), "</figure>\n");
  }
  return html + "</div>\n";
}

std::string settings(const Report& report) {
  std::string html = "<h2>Settings</h2>\n<dl>\n";
  for (const Settings& group : {report.plan.settings, to_settings(report.recipe)}) {
    for (const auto& [name, value] : group)
      html += concat("<dt>", html_text(name), "</dt><dd>", html_text(value), "</dd>\n");
  }
  return html + "</dl>\n";
}

}  // namespace

std::string as_html(const Report& report) {
  return concat(kOpening, kHead, kPictureStyle, "</style>\n<h1>Training report</h1>\n", overview(report),
                charts(report), predictions(report), settings(report), "</html>\n");
}

bool is_report(const std::string& path) { return start_of_file(path, std::ssize(kOpening)) == kOpening; }

}  // namespace wick::train
