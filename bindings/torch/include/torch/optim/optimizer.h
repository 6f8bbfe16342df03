// What LibTorch's optimizers share: groups of parameters whose options may change at any time.
#pragma once

#include <cmath>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "torch/arg.h"
#include "torch/serialize/archive.h"
#include "torch/types.h"
#include "wick/optim/optimizer.h"

namespace torch::optim {

/// The options of one group. Cast them to the optimizer's own type to reach more than the learning rate.
class OptimizerOptions {
 public:
  OptimizerOptions() = default;
  OptimizerOptions(const OptimizerOptions&) = default;
  OptimizerOptions& operator=(const OptimizerOptions&) = default;
  virtual ~OptimizerOptions() = default;

  // These throw unless they are overridden.
  virtual std::unique_ptr<OptimizerOptions> clone() const;
  virtual double get_lr() const;
  virtual void set_lr(double lr);
};

/// The base of an optimizer's own options, which are `Derived`.
template <class Derived, class Base = OptimizerOptions>
class OptimizerCloneableOptions : public Base {
 public:
  std::unique_ptr<OptimizerOptions> clone() const override {
    return std::make_unique<Derived>(static_cast<const Derived&>(*this));
  }
};

/// Parameters with options of their own, or else with the optimizer's.
class OptimizerParamGroup {
 public:
  OptimizerParamGroup(std::vector<Tensor> params, std::unique_ptr<OptimizerOptions> options = nullptr);
  OptimizerParamGroup(const OptimizerParamGroup& other);
  OptimizerParamGroup(OptimizerParamGroup&&) = default;
  OptimizerParamGroup& operator=(OptimizerParamGroup&&) = default;
  ~OptimizerParamGroup() = default;

  std::vector<Tensor>& params() { return params_; }
  const std::vector<Tensor>& params() const { return params_; }
  bool has_options() const { return options_ != nullptr; }
  OptimizerOptions& options();
  const OptimizerOptions& options() const;
  void set_options(std::unique_ptr<OptimizerOptions> options) { options_ = std::move(options); }

 private:
  std::vector<Tensor> params_;
  std::unique_ptr<OptimizerOptions> options_;
};

/// The base of all optimizers, a program's own included.
class Optimizer {
 public:
  using LossClosure = std::function<Tensor()>;

  Optimizer(const std::vector<OptimizerParamGroup>& param_groups, std::unique_ptr<OptimizerOptions> defaults);
  Optimizer(std::vector<Tensor> parameters, std::unique_ptr<OptimizerOptions> defaults);
  Optimizer(Optimizer&&) = default;
  Optimizer& operator=(Optimizer&&) = default;
  virtual ~Optimizer();

  /// Calls the closure, if there is one, with gradients on. Then updates the parameters and returns its result.
  virtual Tensor step(LossClosure closure = nullptr) = 0;
  void zero_grad(bool set_to_none = true);

  virtual void add_param_group(const OptimizerParamGroup& param_group);
  std::vector<OptimizerParamGroup>& param_groups() noexcept { return param_groups_; }
  const std::vector<OptimizerParamGroup>& param_groups() const noexcept { return param_groups_; }
  OptimizerOptions& defaults() noexcept { return *defaults_; }
  const OptimizerOptions& defaults() const noexcept { return *defaults_; }
  /// The parameters of the first group.
  std::vector<Tensor>& parameters();
  void add_parameters(const std::vector<Tensor>& parameters);
  /// The number of parameters in all groups.
  size_t size() const noexcept;

  /// An optimizer that has state overrides these.
  virtual void save(serialize::OutputArchive& archive) const;
  virtual void load(serialize::InputArchive& archive);

 protected:
  std::vector<OptimizerParamGroup> param_groups_;
  std::unique_ptr<OptimizerOptions> defaults_;
};

/// Saves and loads an optimizer's state.
serialize::OutputArchive& operator<<(serialize::OutputArchive& archive, const Optimizer& optimizer);
serialize::InputArchive& operator>>(serialize::InputArchive& archive, Optimizer& optimizer);

}  // namespace torch::optim

namespace torch::detail {

// Options that can be listed under the names that wick's optimizers give them.
class NamedOptions : public optim::OptimizerOptions {
 public:
  // Where one option lies. One of the pointers is null.
  struct Field {
    Field(const char* field_name, double& value) : name(field_name), number(&value) {}
    Field(const char* field_name, bool& value) : name(field_name), flag(&value) {}
    double get() const { return number != nullptr ? *number : static_cast<double>(*flag); }
    void set(double value) const { number != nullptr ? void(*number = value) : void(*flag = value != 0); }

    const char* name;
    double* number = nullptr;
    bool* flag = nullptr;
  };

  // The learning rate comes first.
  virtual std::vector<Field> fields() = 0;
  double get_lr() const override;
  void set_lr(double lr) override;
};

// An optimizer that hands its groups to one of wick's before each step.
class NativeOptimizer : public optim::Optimizer {
 public:
  NativeOptimizer(NativeOptimizer&& other) noexcept;
  NativeOptimizer& operator=(NativeOptimizer&& other) noexcept;
  ~NativeOptimizer() override;

  Tensor step(LossClosure closure = nullptr) override;
  // Those of the group's options that still have their usual values take the optimizer's.
  void add_param_group(const optim::OptimizerParamGroup& param_group) override;
  void save(serialize::OutputArchive& archive) const override;
  void load(serialize::InputArchive& archive) override;

 protected:
  // Adds a group with the usual options to wick's optimizer, which it makes first if that is null.
  using AddGroup = void (*)(std::unique_ptr<wick::optim::Optimizer>& native, const std::vector<Tensor>& parameters);

  NativeOptimizer(const std::vector<optim::OptimizerParamGroup>& param_groups, const NamedOptions& defaults,
                  const NamedOptions& usual, AddGroup add_group);

 private:
  class Bridge;
  std::unique_ptr<Bridge> bridge_;
};

// The spelling of one of wick's optimizers.
template <class Native, class Options>
class OptimizerOn : public NativeOptimizer {
 public:
  explicit OptimizerOn(const std::vector<optim::OptimizerParamGroup>& param_groups, const Options& defaults = {})
      : NativeOptimizer(param_groups, defaults, usual(), add_group) {}
  explicit OptimizerOn(std::vector<Tensor> params, const Options& defaults = {})
      : OptimizerOn(std::vector{optim::OptimizerParamGroup(std::move(params))}, defaults) {}

 private:
  // SGD has no usual learning rate, and NaN equals none.
  static Options usual() {
    if constexpr (std::is_default_constructible_v<Options>) return {};
    return Options(NAN);
  }
  static void add_group(std::unique_ptr<wick::optim::Optimizer>& native, const std::vector<Tensor>& parameters) {
    if (native) return static_cast<Native&>(*native).add_param_group(parameters, {});
    native = std::make_unique<Native>(parameters);
  }
};

}  // namespace torch::detail
