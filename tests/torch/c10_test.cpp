// The errors, lists and names of c10.
#include <doctest/doctest.h>
#include <torch/torch.h>

TEST_CASE("TORCH_CHECK throws its arguments, or else names the condition") {
  const auto check = [](int n) { TORCH_CHECK(n > 0, "got ", n, " on ", torch::Device("cpu")); };
  CHECK_NOTHROW(check(1));
  CHECK_THROWS_WITH_AS(check(-2), "got -2 on cpu", c10::Error);
  const auto bare = [](int n) { TORCH_CHECK(n > 0); };
  CHECK_THROWS_WITH_AS(bare(0), "this does not hold: n > 0", c10::Error);
}

TEST_CASE("an IntArrayRef goes to and from the sizes of a tensor") {
  const torch::Tensor x = torch::zeros({2, 3, 4});
  const torch::IntArrayRef sizes = x.sizes();
  CHECK(c10::str(sizes.slice(1)) == "[3, 4]");
  CHECK(torch::zeros(sizes).numel() == 24);
  CHECK((x.sizes() == torch::IntArrayRef({2, 3, 4})));
  CHECK((sizes != std::vector<int64_t>{2, 3}));
  CHECK((sizes == sizes.slice(0)));
  CHECK_THROWS_AS(sizes.at(3), c10::Error);
}
