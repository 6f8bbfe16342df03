// A call that would bind an argument to the wrong parameter must not compile.
#include "tests/support/check.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

// Whether the expression compiles, with tensors `x` and `w`.
#define COMPILES(...)                                    \
  []<class T>(const T& x, [[maybe_unused]] const T& w) { \
    return requires { (void)x, __VA_ARGS__; };           \
  }(Tensor(), Tensor())

TEST_CASE("an options aggregate is not taken for a list of sizes") {
  CHECK(COMPILES(conv2d(x, w, {}, {2})));
  CHECK(COMPILES(conv2d(x, w, {}, {2, 1})));
  CHECK(COMPILES(unfold(x, 3, {.padding = 2})));
  CHECK_FALSE(COMPILES(conv2d(x, w, {}, {.padding = 2})));
  CHECK_FALSE(COMPILES(conv2d(x, w, {}, {.padding = {2, 2}})));
  CHECK_FALSE(COMPILES(conv1d(x, w, {}, {.groups = 2})));
  CHECK_FALSE(COMPILES(conv_transpose2d(x, w, {}, {.padding = 2})));
  CHECK_FALSE(COMPILES(max_pool2d(x, 3, {.padding = 1})));
  CHECK_FALSE(COMPILES(avg_pool2d(x, 3, {.ceil_mode = true})));
  CHECK_FALSE(COMPILES(unfold(x, {.padding = 2})));
  CHECK_FALSE(COMPILES(x.sum({.keepdim = true})));
  CHECK_FALSE(COMPILES(linear(x, w, {.residual = x})));
}

TEST_CASE("a flag is not taken for a number, nor a number for a flag") {
  CHECK(COMPILES(x.sum(1, true)));
  CHECK(COMPILES(x.argmax(std::nullopt, true)));
  CHECK(COMPILES(x.topk(size_t{2}, -1, false)));
  CHECK(COMPILES(dropout(x, 0.1F, true)));
  CHECK_FALSE(COMPILES(x.sum(true)));
  CHECK_FALSE(COMPILES(x.mean(2, 3)));
  CHECK_FALSE(COMPILES(x.argmax(true)));
  CHECK_FALSE(COMPILES(x.max(true)));
  CHECK_FALSE(COMPILES(x.max(0.5)));
  CHECK_FALSE(COMPILES(x.norm(2, true)));
  CHECK_FALSE(COMPILES(x.sort(true)));
  CHECK_FALSE(COMPILES(x.topk(3, false)));
  CHECK_FALSE(COMPILES(x.multinomial(true)));
  CHECK_FALSE(COMPILES(dropout(x, true)));
  CHECK_FALSE(COMPILES(max_pool2d(x, 2, 2, 0, true)));
  CHECK_FALSE(COMPILES(batch_norm(x, w, w, w, w, 0.1)));
  CHECK_FALSE(COMPILES(scaled_dot_product_attention(x, x, x, {}, true)));
  CHECK_FALSE(COMPILES(optim::clip_grad_norm_({x}, 1, true)));
}

TEST_CASE("a leading flag asks for a stable sort") {
  const Tensor x = tensor({{3, 1, 2}, {0, 9, 5}});
  check_close(x.argsort(/*stable=*/true, -1), tensor({{1, 2, 0}, {0, 2, 1}}));
  check_close(x.argsort(/*stable=*/true), tensor({{1, 2, 0}, {0, 2, 1}}));
  check_close(x.argsort(/*stable=*/false, 0, true), tensor({{0, 1, 1}, {1, 0, 0}}));
  check_close(std::get<0>(x.sort(/*stable=*/true, -1)), tensor({{1, 2, 3}, {0, 5, 9}}));
}

TEST_CASE("empty braces are the default options and no size") { CHECK(eye(3, {}).sizes() == Shape({3, 3})); }

}  // namespace
}  // namespace wick::test
