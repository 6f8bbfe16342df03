// Modules that are plain members of another, and so have no name in it.
#include <optional>

#include "tests/support/check.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

template <class Member>
struct Holder : nn::Layer {
  template <class... Arguments>
  explicit Holder(Arguments... arguments) : member(arguments...) {}
  Tensor forward(const Tensor& x) override { return first(x); }
  nn::Slot<nn::Linear> first = add("first", nn::Linear(4, 4));
  Member member;
};

TEST_CASE("a plain member with weights is an error that says to use add") {
  Holder<nn::Linear> linear(4, 2);
  Holder<nn::BatchNorm1d> norm(4);
  Holder<std::optional<nn::Linear>> later;
  CHECK(later.parameters().size() == 2);
  later.member.emplace(4, 2);
  nn::Sequential nested(nn::ReLU(), Holder<nn::Linear>(4, 2));
  for (nn::Module* model : std::initializer_list<nn::Module*>{&linear, &norm, &later, &nested}) {
    check_throws([&] { model->parameters(); }, "add()");
    check_throws([&] { model->state_dict(); }, "add()");
    check_throws([&] { model->load_state_dict({}, false); }, "add()");
    check_throws([&] { model->to(kFloat16); }, "add()");
  }
}

TEST_CASE("a plain member without weights follows the mode") {
  nn::Sequential model((Holder<nn::Dropout>(0.5)));
  auto& holder = dynamic_cast<Holder<nn::Dropout>&>(*model.get_submodule("0"));
  CHECK(model.parameters().size() == 2);
  model.eval();
  check_close(holder.member(ones(64)), ones(64));
  model.train();
  CHECK(holder.member.is_training());
}

TEST_CASE("a plain member whose weights are registered is in order") {
  struct Model : Holder<nn::Linear> {
    Model() : Holder(4, 2) {
      register_parameter("weight", member.weight);
      register_parameter("bias", member.bias);
    }
  };
  CHECK(Model().parameters().size() == 4);
}

TEST_CASE("modules that only lie side by side are no members") {
  struct {
    Holder<int> generator{0};
    nn::Linear critic{4, 1};
  } pair;
  CHECK(pair.generator.parameters().size() == 2);
  pair.generator.eval();
  CHECK(pair.critic.is_training());
}

}  // namespace
}  // namespace wick::test
