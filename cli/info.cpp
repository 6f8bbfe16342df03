// `wick info`: what this build can do on this machine.
#include "cli/flags.h"
#include "cli/output.h"
#include "runtime/join.h"
#include "wick/cuda.h"
#include "wick/json.h"
#include "wick/system.h"

namespace wick::cli {
namespace {

int run_info(const Arguments& arguments) {
  check_available(arguments.device);
  std::vector<std::string> devices = {"cpu"};
  std::string details;
  for (int i = 0; i < cuda::device_count(); ++i) {
    devices.push_back(Device(kCUDA, i).str());
    const cuda::Properties gpu = cuda::properties({kCUDA, i});
    details +=
        concat(devices.back(), ": ", gpu.name, ", sm_", gpu.major, gpu.minor, ", ", mebibytes(gpu.memory_bytes), "\n");
  }
  if (arguments.device.is_cuda()) {
    details += concat("versions: CUDA ", cuda::runtime_version(), ", driver ", cuda::driver_version(), ", cuBLAS ",
                      cuda::cublas_version(), ", cuDNN ", cudnn::version(), "\n");
  }
  const std::vector<std::string> kernels = kernel_variants(arguments.device);
  std::vector<std::string> collectives;
  if (dist::is_gloo_available()) collectives.emplace_back("gloo");
  if (arguments.device.is_cuda() && dist::is_nccl_available()) collectives.emplace_back("nccl");
  const int64_t threads = get_num_threads();

  if (arguments.json) {
    print(Json::object({{"version", version()},
                        {"threads", threads},
                        {"kernels", kernels},
                        {"devices", devices},
                        {"collectives", collectives}})
              .line());
  } else {
    print(concat("wick ", version(), "\nthreads: ", threads, "\nkernels: ", join(kernels, ", "),
                 "\ndevices: ", join(devices, ", "),
                 "\ncollectives: ", collectives.empty() ? "none" : join(collectives, ", "), "\n", details));
  }
  return kSuccess;
}

}  // namespace

void declare_info(Command& parent, Arguments& arguments) {
  Command& command = parent.add_command("info", "Show the version, the threads, the kernels and the devices", run_info);
  add_common_flags(command, arguments);
}

}  // namespace wick::cli
