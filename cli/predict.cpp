// `wick predict`: hands the inputs to whichever kind of model was named.
#include "cli/model.h"

namespace wick::cli {

int run_predict(const Arguments& arguments) {
  Model any_model = open_model(arguments);
  std::visit([&](auto& model) { predict(model, arguments); }, any_model);
  return kSuccess;
}

}  // namespace wick::cli
