// Charts and heat maps as parts of a web page. They need no script, and take their colours from kPictureStyle.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "wick/train/task.h"

namespace wick::train {

// Text as it may stand in an element or a quoted attribute.
std::string html_text(std::string_view text);

struct Chart {
  std::string title;
  std::vector<std::pair<double, double>> points{};  // step and value; those that are not finite are left out
  bool marks_points = false;
  bool logarithmic = false;  // in powers of two
};

// A figure whose steps run from 0 to `last_step`.
std::string draw(const Chart& chart, double last_step);

// A table whose cells are shaded by the sample's attention, which must have the shape of its labels.
// It is nothing if there is no attention.
std::string draw_attention(const Sample& sample);

extern const std::string_view kPictureStyle;

}  // namespace wick::train
