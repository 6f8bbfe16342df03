// Fits one linear map three times: in float32, in float16, where it stops learning, and in float16 with a scaled loss.
#include <wick/wick.h>

#include <cstdio>

using namespace wick;

namespace {

// Prints the error as training goes on, and gives the last.
double train(const char* name, DType precision, bool scaled) {
  manual_seed(0);
  const Tensor x = randn({2048, 16});
  const Tensor target = linear(x, 0.001 * randn({128, 16}));
  const Tensor weight = zeros({128, 16}).requires_grad_();
  optim::SGD optimizer({weight}, {.lr = 16});
  optim::GradScaler scaler({.enabled = scaled});

  std::printf("%-18s", name);
  double error = 0;
  double zero_share = 0;
  for (int step = 0; step <= 30; ++step) {
    optimizer.zero_grad();
    const Tensor y = autocast(precision, [&] { return linear(x, weight); });
    y.retain_grad();
    const Tensor loss = mse_loss(y.to(kFloat32), target);  // a mean over 262,144 values
    scaler.scale(loss).backward();
    scaler.step(optimizer);
    scaler.update();

    error = (sqrt(loss) / target.std()).item<double>();
    zero_share = mean((y.grad() == 0).to(kFloat32)).item<double>();
    if (step % 10 == 0) std::printf("%9.4f", error);
  }
  std::printf("%12.1f%%\n", 100 * zero_share);
  return error;
}

}  // namespace

int main() {
  std::printf("error at step     %9d%9d%9d%9d  zeros in dy\n", 0, 10, 20, 30);
  const double exact = train("float32", kFloat32, false);
  const double plain = train("float16", kFloat16, false);
  const double scaled = train("float16, scaled", kFloat16, true);
  return exact < 0.002 && plain > 0.1 && scaled < 0.002 ? 0 : 1;
}
