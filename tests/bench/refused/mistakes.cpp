// A plug-in that makes the mistake which the variable MISTAKE names, and which wick-bench must refuse.
#include <cstdlib>
#include <stdexcept>
#include <string_view>

#include "bench/plugin.h"
#include "kernels/softmax/softmax.h"

using namespace wick::kernels;

WICK_BENCH_PLUGIN(variants) {
  const char* asked = std::getenv("MISTAKE");
  const std::string_view mistake = asked != nullptr ? asked : "";
  const auto idle = [](const Context& /*context*/, const SoftmaxArgs& /*args*/) {};
  if (mistake == "unknown_kernel") variants.add(Kernel<SoftmaxArgs>{"softmin"}, "mine", idle);
  if (mistake == "whole_model") variants.add(Kernel<SoftmaxArgs>{"decode"}, "mine", idle);
  if (mistake == "other_arguments") variants.add(Kernel<SoftmaxArgs>{"gemm"}, "mine", idle);
  if (mistake == "built_in_name") variants.add(softmax, "reference", idle);
  if (mistake == "list_as_name") variants.add(softmax, "a,b", idle);
  if (mistake == "null_name") variants.add(softmax, nullptr, idle);
  if (mistake == "null_function") variants.add(softmax, "mine", nullptr);
  if (mistake == "other_device") variants.add(softmax, "mine", idle, nullptr, Backend::kCuda);
  if (mistake == "throws") throw std::runtime_error("the tables are missing");
  if (mistake == "twice") {
    variants.add(softmax, "mine", idle);
    variants.add(softmax, "mine", idle);
  }
}
