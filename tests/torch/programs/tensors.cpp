// Prints what LibTorch's spellings of tensor functions give. It builds on both libraries, which must print the same.
#include <ATen/CPUGeneratorImpl.h>
#include <torch/torch.h>

#include <array>
#include <cmath>
#include <iostream>

// As many programs do. No name may become ambiguous by it.
using namespace torch;
using namespace torch::indexing;

namespace {

template <class Value>
void put(const Value& value) {
  std::cout << ' ' << value;
}

void put(const Tensor& x) {
  std::cout << ' ' << c10::toString(x.scalar_type()) << ' ' << x.sizes();
  const Tensor flat = x.detach().to(kDouble).contiguous();
  for (const auto i : c10::irange(flat.numel())) {
    const double value = flat.const_data_ptr<double>()[i];
    put(std::isnan(value) ? NAN : value);  // whose sign means nothing
  }
}

void put(const std::vector<Tensor>& list) {
  for (const Tensor& x : list) put(x);
}

void put(const std::tuple<Tensor, Tensor>& pair) { put(std::vector{std::get<0>(pair), std::get<1>(pair)}); }

#define SHOW(...) (std::cout << #__VA_ARGS__ << " ->", put(__VA_ARGS__), std::cout << '\n')

#define REFUSED(...)                              \
  try {                                           \
    (void)(__VA_ARGS__);                          \
    std::cout << #__VA_ARGS__ << " is taken\n";   \
  } catch (const c10::Error&) {                   \
    std::cout << #__VA_ARGS__ << " is refused\n"; \
  }

// Shows an expression of x and y, and their gradients under uneven weights.
#define DERIVE(...) \
  derive(#__VA_ARGS__, []([[maybe_unused]] Tensor& x, [[maybe_unused]] Tensor& y) -> Tensor { return __VA_ARGS__; })

Tensor mixed() { return torch::tensor({{0.5, -1.25, 2.0}, {-3.5, 0.75, 1.5}}); }
Tensor positive() { return torch::tensor({{1.5, 0.25, 2.0}, {8.0, 3.0, 0.625}}); }

void derive(const char* text, Tensor (*function)(Tensor&, Tensor&)) {
  const Tensor x = mixed().requires_grad_();
  const Tensor y = positive().requires_grad_();
  Tensor x_copy = x * 1;
  Tensor y_copy = y * 1;
  const Tensor result = function(x_copy, y_copy);
  std::cout << text << " ->";
  put(result);
  result.backward(cos(torch::arange(result.numel())).view_as(result).type_as(result));
  for (const Tensor& leaf : {x, y}) put(leaf.grad().defined() ? leaf.grad() : torch::zeros_like(leaf));
  std::cout << '\n';
}

void factories() {
  const std::vector<int> ints{1, 2};
  const std::vector<double> doubles{0.1, 2};
  const std::vector<uint8_t> bytes{3, 4};
  SHOW(torch::tensor(ints));
  SHOW(torch::tensor(doubles));
  SHOW(torch::tensor(doubles, kF64));
  SHOW(torch::tensor(bytes));
  SHOW(torch::tensor(at::ArrayRef<double>(doubles)));
  SHOW(torch::tensor({1, 2}, torch::dtype<float>()));
  SHOW(torch::tensor(3));
  SHOW(torch::tensor({true, false}));
  SHOW(torch::scalar_tensor(2));
  SHOW(torch::full({2}, 7));
  SHOW(torch::arange(-2, 0));
  SHOW(torch::arange(0, 1, 0.25));
  SHOW(torch::ones(std::array<int64_t, 2>{1, 2}, torch::kByte));
  SHOW(torch::eye(2, TensorOptions().dtype(kI32).layout(kStrided).device(kCPU, 0).requires_grad(false)));
  SHOW(torch::zeros(2, torch::layout(kStrided).device("cpu")));
  SHOW(torch::randint(5, 6, {2}));
  const Tensor x = mixed().to(kDouble);
  SHOW(x.new_zeros({2}));
  SHOW(x.new_ones({1}, kInt));
  SHOW(x.new_full({1}, 4));
  SHOW(x.new_empty({0, 2}));

  std::array<float, 6> memory{1, 2, 3, 4, 5, 6};
  int deleted = 0;
  SHOW(torch::from_blob(memory.data(), {2, 3}));
  SHOW(torch::from_blob(memory.data(), {2, 2}, {1, 3}));
  SHOW(torch::from_blob(memory.data(), {2}, {4}, torch::kFloat));
  SHOW(torch::from_blob(
      memory.data(), {2}, [&](void*) { ++deleted; }, torch::kFloat));
  SHOW(torch::from_blob(
      memory.data(), {2}, {3}, [&](void*) { ++deleted; }, torch::kFloat));
  SHOW(deleted);
}

void properties() {
  const Tensor x = mixed();
  SHOW(x.ndimension());
  SHOW(x.itemsize());
  SHOW(x[1].storage_offset());
  SHOW(x.is_cpu());
  SHOW(x.get_device() == -1);
  SHOW(x.device());
  SHOW(x.device().type());
  SHOW(Device("cuda:1"));
  SHOW(Device(kMPS));
  SHOW(x.device().type() == DeviceType::CPU);
  SHOW(x.dtype());
  SHOW(x.to(ScalarType::Long).dtype());
  SHOW(x.dtype() == kFloat32);
  SHOW(x.is_alias_of(x[0]));
  SHOW(x.is_alias_of(x.clone()));
  SHOW(x.sizes().at(1) + x.sizes().front() + x.sizes().vec()[0] + *x.sizes().data());
  SHOW(x.sizes().equals({2, 3}));
  SHOW(x.sizes() == IntArrayRef({3, 2}));
  SHOW(x[1][0].item());
  SHOW(x[1][0].item().toInt());
  SHOW(x[1][0].item().toLong());
  SHOW(x[1][0].item().toFloat());
  SHOW(x[1][0].item().toBool());
  SHOW(x[1][0].item().isFloatingPoint());
  SHOW(c10::elementSize(promoteTypes(kHalf, kLong)));
  SHOW(isFloatingType(kChar));

  const Tensor turned = x.t();
  turned.accessor<float, 2>()[2][1] = 9;
  x.mutable_data_ptr<float>()[0] = 8;
  SHOW(x);
  SHOW(turned.accessor<float, 2>().stride(1));
  REFUSED(x.accessor<float, 1>());
  REFUSED(x.accessor<double, 2>());

  SHOW(x.to("cpu").is_same(x));
  SHOW(x.to(kCPU, kInt));
  SHOW(x.to(x.options(), false, true).is_alias_of(x));
  SHOW(x.to(torch::ones(1, kHalf)));
  SHOW(x.toType(kBool));
  SHOW(torch::ones({1, 2, 2, 2}).to(MemoryFormat::ChannelsLast).strides());
}

void shapes() {
  DERIVE(x.reshape_as(y.t()));
  DERIVE(x[0].expand_as(y));
  DERIVE(x.mT());
  DERIVE(torch::movedim(stack({x, y}), 0, -1));
  DERIVE(torch::split(x, {1, 2}, 1)[1]);
  DERIVE(x.split(2, 1)[1]);
  DERIVE(x[torch::tensor(1)]);
  DERIVE(x.unsqueeze_(1).transpose_(0, 2).squeeze_(1).t_());
  DERIVE((x.unsqueeze_(0), x[0][1].mul_(y[0]), x.squeeze_()));
  DERIVE(torch::repeat_interleave(x, 2, 1));
  DERIVE(x.repeat_interleave(2));
  DERIVE(torch::roll(x, 1));
  DERIVE(x.roll({3, -4}, {0, 1}));
  DERIVE(x.roll(3, 1));
  DERIVE(torch::diag(x));
  DERIVE(x.diag(2));
  DERIVE(x.t().diag(-1));
  DERIVE(x[0].diag(-1));
  DERIVE(torch::trace(x));
  DERIVE(x.index_add(0, torch::tensor({1, 1}), y));
  DERIVE(x.index_copy(0, torch::tensor({1, 0}), y));
  DERIVE(torch::hstack({x, y}));
  DERIVE(torch::hstack({x[0], y[0][0]}));
  DERIVE(torch::vstack({x[0], y}));
  DERIVE(torch::concat({x, y}, 1));
  DERIVE(torch::cat(TensorList({x, y})));
  DERIVE(torch::constant_pad_nd(x, {1, 0}, 7));
  DERIVE(torch::flatten(torch::permute(torch::unsqueeze(x, 0), {2, 0, 1}), 1));
  DERIVE(torch::squeeze(torch::narrow(torch::transpose(torch::reshape(x, {3, 2}), 0, 1), 0, 1, 1)));
  DERIVE(torch::select(torch::slice(torch::t(torch::clone(x)), 0, 1), 1, 0));
  DERIVE(torch::unbind(torch::unflatten(torch::chunk(x, 2)[1], 1, {3, 1}), 1)[2]);
  DERIVE(x.index({"...", Slice(None, None, 2), None}));
  DERIVE(x.index({torch::tensor({1, 0, 1}), torch::tensor({0, 2, -1})}));
  DERIVE(x.index({(x > 0) & (y > 1)}));
  DERIVE(x.index_put_({Ellipsis, 1}, y.index({Slice(), 0})));
  DERIVE(x.index(std::vector<TensorIndex>{1, Slice(1)}));
  SHOW(mixed().diag(5));
  REFUSED(mixed()[torch::tensor({0, 1})]);
  REFUSED(mixed().requires_grad_().unsqueeze_(0));
  REFUSED(mixed().roll({1, 2}, 0));
  REFUSED(mixed().repeat_interleave(-1));
  REFUSED(mixed()[0].trace());
}

void logic() {
  const Tensor x = mixed();
  const Tensor y = positive();
  SHOW(std::vector{x.eq(y), x.ne(2), x.lt(0.75), x.le(0.75), x.gt(y), x.ge(y)});
  SHOW(std::vector{(x > 0) | (y > 4), (x > 0) ^ (y > 1), ~(x > 0), x.logical_and(y > 1), (x > 0).logical_or(y > 4)});
  Tensor mask = x > 0;
  SHOW(mask &= y > 1);
  SHOW(mask |= y > 4);
  SHOW(x.equal(y));
  SHOW(x.allclose(x + 1e-3, 0, 2e-3));
  SHOW(torch::isclose(torch::tensor({1.0F, INFINITY, INFINITY, NAN, 1.0F}),
                      torch::tensor({1.000001F, INFINITY, -INFINITY, NAN, 1.1F})));
  SHOW(torch::count_nonzero(mask));
  SHOW(torch::count_nonzero(mask, IntArrayRef{1}));
}

void arithmetic() {
  DERIVE(x.add(1).sub(0.5).mul(3).div(2));
  DERIVE(y.pow(x));
  DERIVE(torch::pow(x, torch::tensor({2, 3, 0})));
  DERIVE(torch::pow(x.relu(), y + 1));
  DERIVE(torch::pow(10, x));
  DERIVE(torch::remainder(x, y));
  DERIVE(x % -0.75);
  DERIVE(torch::trunc(x));
  DERIVE(torch::tan(x));
  DERIVE(torch::log2(y));
  DERIVE(torch::log10(y));
  DERIVE(torch::max(x, y - 1) + torch::min(x, y - 2));
  DERIVE(x.maximum(y - 1) + x.minimum(y - 2));
  DERIVE(torch::clamp_min(x, 0) + torch::clamp_max(y, 1) + torch::clip(x, c10::nullopt, 1));
  DERIVE(torch::lerp(x, y, 0.25) + x.lerp(y, y));
  DERIVE(torch::addcmul(x, x, y, 2) + torch::addcdiv(x, x, y, -3));
  SHOW(torch::floor_divide(mixed(), positive()));
  SHOW(torch::arange(-4, 4).floor_divide(3));
  SHOW(torch::arange(-4, 4, kInt) % -3);
  SHOW(torch::pow(0.5, torch::arange(3)));
  REFUSED(torch::arange(3) % 0);
  const Tensor dividends = torch::tensor({1.7, 1.0, -1.0, 1e20, 1.0, -1.0}, kDouble);
  const Tensor divisors = torch::tensor({0.1, 0.1, 0.1, 3.0, HUGE_VAL, HUGE_VAL}, kDouble);
  SHOW(dividends.remainder(divisors));
  SHOW(dividends.floor_divide(divisors));
  SHOW(dividends.floor_divide(0));
  SHOW(torch::tensor({1e3, 1e15}, kDouble).log10() == torch::tensor({3, 15}));
  SHOW(torch::tensor({0x1p29, 0x1p-31}, kDouble).log2() == torch::tensor({29, -31}));
  SHOW(torch::tensor({1e8}).lerp(torch::ones(1), 1.0));
  SHOW(torch::tensor({1e8}).lerp_(torch::ones(1), torch::ones(1)));
  SHOW(torch::tensor(-128.0).item<int8_t>() + torch::tensor(255).item<uint8_t>());
  DERIVE(x.max(y - 1) + x.min(y - 2) + x.where(y > 1, y));

  DERIVE(torch::mm(x, y.t()));
  DERIVE(torch::bmm(x.unsqueeze(1), y.unsqueeze(2)));
  DERIVE(torch::mv(x, y[0]));
  DERIVE(torch::dot(x[0], y[1]));
  DERIVE(torch::outer(x[0], y.t()[1]));
  DERIVE(torch::addmm(x.t()[0], x, y.t(), 0.5, 2));
  DERIVE(torch::addmm(torch::full({1}, NAN), x, y.t(), 0));
  DERIVE(torch::einsum("ik,jk->ji", {x, y}));
  DERIVE(torch::einsum("jk, ik", {x, y}));
  DERIVE(torch::einsum("ij,ij", {x, y}));
  DERIVE(torch::einsum("ij->j", {x}));
  DERIVE(torch::einsum("bqd,bkd->bkq", {stack({x, y}), stack({y.sin(), x})}));
  DERIVE(torch::einsum("ab,cb,cd->da", {x, y, x}));
  DERIVE(torch::einsum("ab,cd->c", {x, y}));
  REFUSED(torch::einsum("ij,jk->ik", {mixed(), mixed()}));
  REFUSED(torch::einsum("ij,ij->k", {mixed(), mixed()}));
  REFUSED(torch::einsum("ijk", {mixed()}));
  REFUSED(torch::einsum("ij,ij", {mixed()}));
  REFUSED(mixed().mm(torch::ones(3)));
  REFUSED(torch::ones({1, 2, 2}).bmm(torch::ones({2, 2, 2})));
  REFUSED(mixed().outer(mixed()));

  DERIVE(torch::max(x) + torch::min(y));
  DERIVE(torch::sum(x, kDouble) + torch::mean(y, kDouble));
  DERIVE(torch::sum(x, 0, true, kDouble) + torch::mean(y, {0}, false, kDouble));
  DERIVE(torch::var(x, false) + torch::std(y, false));
  DERIVE(x.var(0) + y.std(0));
  DERIVE(torch::softmax(x, 1, kDouble) + torch::log_softmax(y, 0, kDouble));
  SHOW((mixed() > 0).sum(kInt));
  SHOW(torch::topk(mixed(), 2, 1, false, true));
  SHOW(torch::max(mixed(), 1));
  SHOW(torch::argsort(mixed(), true, 1));
  SHOW(torch::sort(mixed(), true, 1, true));
}

void in_place() {
  DERIVE(x.fill_(y.sum()));
  DERIVE(x.neg_().abs_().log_());
  DERIVE(x.exp_() + y.sqrt_());
  DERIVE(x.tanh_() + y.sigmoid_());
  DERIVE(x.floor_() + y.round_());
  DERIVE(torch::relu_(x) + y.pow_(3));
  DERIVE(x.clamp_min_(-1).clamp_max_(1));
  DERIVE(x.lerp_(y, 0.25).addcmul_(y, y, 2).addcdiv_(y + 1, y, 3));
  DERIVE(x.tril_() + y.triu_(1));
  DERIVE(x.scatter_(1, torch::tensor({{2, 0, 1}, {1, 2, 0}}), y).scatter_(0, torch::tensor({{1}}), 5));
  DERIVE(x.scatter_add_(0, torch::tensor({{1, 0, 1}, {1, 1, 0}}), y));
  DERIVE(x.index_add_(0, torch::tensor({0, 0}), y).index_copy_(1, torch::tensor({2}), y.narrow(1, 0, 1)));
  DERIVE(x.data() * y + (x * x).detach_());
  REFUSED(torch::arange(3).exp_());
  REFUSED(mixed().fill_(torch::ones(3)));
}

// The two libraries draw different numbers, so these are outcomes that are certain.
void draws() {
  SHOW(torch::tensor({0.0, 1.0}).bernoulli());
  SHOW(torch::zeros(2, kInt).bernoulli_(1));
  SHOW(torch::zeros(2).random_(4, 5));
  SHOW(torch::ones(2).random_(1));
  SHOW(torch::multinomial(torch::tensor({{0.0, 3.0}, {2.0, 0.0}}), 3, true));
  SHOW(std::get<0>(torch::tensor({1.0, 0.0, 5.0}).multinomial(2).sort()));
  SHOW(torch::normal(2, 0, {2}));
  REFUSED(torch::tensor({2.0}).bernoulli());
  REFUSED(torch::tensor({1.0, -1.0}).multinomial(1));
  REFUSED(torch::zeros(2).multinomial(1));
  REFUSED(torch::ones(2).multinomial(3));

  Generator generator = at::make_generator<at::CPUGeneratorImpl>(7);
  const Tensor state = generator.get_state();
  const Tensor first = torch::randn({4}, generator);
  SHOW(generator.current_seed());
  SHOW(first.equal(torch::randn({4}, generator.clone())));
  generator.set_state(state);
  SHOW(first.equal(torch::randn({4}, generator)));
}

void networks() {
  DERIVE(torch::mse_loss(x, y, at::Reduction::Sum) + torch::l1_loss(x, y, at::Reduction::None));
  DERIVE(torch::huber_loss(x, y, at::Reduction::Mean, 2) + torch::smooth_l1_loss(x, y, at::Reduction::Sum, 3));
  DERIVE(torch::kl_div(x, y, at::Reduction::Sum));
  DERIVE(torch::binary_cross_entropy(x.sigmoid(), positive() / 8, {}, at::Reduction::Sum));
  DERIVE(torch::binary_cross_entropy_with_logits(x, positive() / 8, {}, positive()[0], at::Reduction::None));
  DERIVE(nll_loss(x, torch::tensor({2, 0})) + torch::nll_loss(x, torch::tensor({2, 1}), {}, at::Reduction::Sum, 1));
  DERIVE(torch::nll_loss(x, torch::tensor({2, 0}), positive()[0]));
  DERIVE(torch::cross_entropy_loss(x, torch::tensor({2, 0}), {}, at::Reduction::Sum, -100, 0.1));
  DERIVE(torch::batch_norm(x.t(), y.t()[0], {}, {}, {}, true, 0.1, 1e-5, false));
  DERIVE(torch::linear(x, y, std::nullopt));
  // Two queries and four keys: the mask is aligned at the top left.
  DERIVE(torch::scaled_dot_product_attention(x.view({1, 1, 2, 3}), cat({y, x}).view({1, 1, 4, 3}),
                                             cat({x, y}).view({1, 1, 4, 3}), std::nullopt, 0, true));
}

void modes() {
  const Tensor x = mixed().requires_grad_();
  {
    const InferenceMode guard;
    SHOW((x * 2).requires_grad());
    SHOW(InferenceMode::is_enabled());
  }
  SHOW(InferenceMode::is_enabled());
  {
    const AutoGradMode guard(false);
    SHOW(GradMode::is_enabled());
    GradMode::set_enabled(true);
    SHOW((x * 2).grad_fn() != nullptr);
  }
  SHOW(x.grad_fn() != nullptr);
}

}  // namespace

int main() {
  for (const auto part : {factories, properties, shapes, logic, arithmetic, in_place, draws, networks, modes}) part();
}
