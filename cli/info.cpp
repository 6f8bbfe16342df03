// `wick info`: what this build can do on this machine.
#include "cli/commands.h"
#include "cli/output.h"
#include "models/json.h"
#include "runtime/fail.h"
#include "wick/system.h"

namespace wick::cli {
namespace {

std::string listed(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text += concat(text.empty() ? "" : ", ", name);
  return text;
}

}  // namespace

int run_info(const Arguments& arguments) {
  check_available(arguments.device);
  std::vector<std::string> devices = {"cpu"};
  for (int i = 0; i < cuda::device_count(); ++i) devices.push_back(Device(kCUDA, i).str());
  const int64_t threads = get_num_threads();

  if (arguments.json) {
    print(Json::object(
              {{"version", version()}, {"threads", threads}, {"kernels", kernel_variants()}, {"devices", devices}})
              .line());
  } else {
    print(concat("wick ", version(), "\nthreads: ", threads, "\nkernels: ", listed(kernel_variants()),
                 "\ndevices: ", listed(devices), "\n"));
  }
  return kSuccess;
}

}  // namespace wick::cli
