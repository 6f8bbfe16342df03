// What programs/tensors.cpp cannot compare with LibTorch: random draws, wick's own limits, and that it misses no
// method.
#include <torch/torch.h>

#include <fstream>
#include <sstream>

#include "tests/support/check.h"

namespace {

using torch::Tensor;
using wick::test::check_close;
using wick::test::check_throws;

std::string text_of(const char* path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

TEST_CASE("programs/tensors.cpp calls each of Tensor's further spellings") {
  const std::string program = text_of("tests/torch/programs/tensors.cpp");
  std::istringstream header(text_of("include/wick/tensor.h"));
  std::string line;
  while (std::getline(header, line) && !line.starts_with("  // Further spellings")) continue;
  int count = 0;
  while (std::getline(header, line) && !line.starts_with("  /// The private state")) {
    const size_t open = line.find('(');
    if (open == std::string::npos || line.find_first_not_of(' ') != 2 || line[2] == '/') continue;
    const size_t start = line.rfind(' ', open) + 1;
    const std::string name = line.substr(start, open - start);
    bool called = name.starts_with("operator");
    for (const std::string& call : {"." + name + "(", "." + name + "<", "torch::" + name + "("}) {
      called = called || program.find(call) != std::string::npos;
    }
    CHECK_MESSAGE(called, name);
    ++count;
  }
  CHECK(count > 100);
}

TEST_CASE("multinomial and bernoulli draw with the given probabilities") {
  torch::manual_seed(1);
  const Tensor weights = torch::tensor({1.0, 0.0, 3.0, 6.0});
  const auto shares = [](const Tensor& draws) { return torch::one_hot(draws, 4).mean(0, false, torch::kFloat); };
  // The standard errors are at most 0.0035.
  check_close(shares(weights.multinomial(20000, true)), weights / 10, 0, 0.015);
  const Tensor pairs = weights.expand({20000, 4}).multinomial(2);
  check_close(shares(pairs.select(1, 0)), weights / 10, 0, 0.015);
  check_close(shares(pairs.select(1, 1)),
              torch::tensor({0.3 / 7 + 0.6 / 4, 0.0, 0.1 * 3 / 9 + 0.6 * 3 / 4, 0.1 * 6 / 9 + 0.3 * 6 / 7}), 0, 0.015);
  check_close(torch::bernoulli((weights / 10).expand({20000, 4})).mean(0), weights / 10, 0, 0.015);
  check_close(torch::empty({20000}).bernoulli_(0.2).mean(), torch::tensor(0.2), 0, 0.015);
}

TEST_CASE("each random function draws from the generator that it is given") {
  const auto draw = [](const torch::Generator& g) {
    return torch::cat({torch::rand({4}, g), torch::randn({4}, g), torch::randperm(9, g), torch::randint(99, {4}, g),
                       torch::normal(1, 2, {4}, g), torch::bernoulli(torch::full({9}, 0.5), g),
                       torch::multinomial(torch::ones({9}), 4, false, g)});
  };
  torch::manual_seed(3);
  const Tensor own = draw(at::detail::createCPUGenerator(3));
  CHECK(wick::default_generator().state().counter == 0);
  CHECK(own.equal(draw({})));
  check_throws([] { torch::Generator().current_seed(); }, "undefined");
  check_throws([] { at::detail::createCPUGenerator().set_state(torch::zeros({3})); }, "the 16 bytes of get_state()");
}

TEST_CASE("a shape that changes in place with gradients off keeps its history") {
  const Tensor x = torch::tensor({1.0, 2.0}, torch::requires_grad());
  const Tensor y = x * 3;
  {
    const torch::NoGradGuard no_grad;
    y.unsqueeze_(1);
  }
  y.backward(torch::tensor({{1.0}, {2.0}}));
  check_close(x.grad(), torch::tensor({3, 6}));
}

TEST_CASE("what wick cannot do as LibTorch does is refused") {
  const Tensor integers = torch::arange(3);
  check_throws([&] { return integers & (integers + 1); }, "expected a bool tensor");
  check_throws([&] { integers.pow(integers); }, "must be floating point");
  check_throws([&] { return (integers + (int64_t{1} << 53)) % 3; }, "2^53");
  check_throws([] { torch::einsum("ii", {torch::eye(2)}); }, "diagonals and ellipses");
  check_throws([] { torch::einsum("...i", {torch::eye(2)}); }, "diagonals and ellipses");
  check_throws([&] { integers.index({"all"}); }, "the only text");
  check_throws([&] { torch::mse_loss(integers, integers, 7); }, "the reduction must be");
}

TEST_CASE("item refuses an integer type that cannot hold the value") {
  check_throws([] { torch::tensor(3e10).item<int>(); }, "does not fit a signed integer of 32 bits");
  check_throws([] { torch::tensor(256).item<uint8_t>(); }, "does not fit an unsigned integer of 8 bits");
  check_throws([] { torch::tensor(NAN).item<int64_t>(); }, "does not fit");
  CHECK(torch::tensor(INT64_MAX).item<int64_t>() == INT64_MAX);
}

TEST_CASE("the switches and the thread count are wick's") {
  at::globalContext().setDeterministicCuDNN(true);
  CHECK(wick::cudnn::deterministic());
  at::globalContext().setDeterministicCuDNN(false);
  const int before = torch::get_num_threads();
  torch::set_num_threads(3);
  CHECK(wick::get_num_threads() == 3);
  torch::set_num_threads(before);
  CHECK(torch::cuda::is_available() == (torch::cuda::device_count() > 0));
}

}  // namespace
