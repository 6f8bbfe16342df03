// Loss scaling, which keeps small float16 gradients from rounding to zero.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "wick/optim/optimizer.h"

namespace wick::optim {

/// The options of GradScaler. All but `min_scale` are PyTorch's.
struct GradScalerOptions {
  double init_scale = 65536;       ///< The scale of the first step.
  double growth_factor = 2;        ///< Multiplies the scale when it grows. Above 1.
  double backoff_factor = 0.5;     ///< Multiplies it after an overflow. Below 1.
  int64_t growth_interval = 2000;  ///< The number of good steps in a row after which the scale grows.
  double min_scale = 1.0 / 16384;  ///< The floor: gradients that overflow even at this scale are an error.
  bool enabled = true;             ///< If false, the scale is 1 and every call passes through.
};

/// Multiplies the loss by a scale, divides the gradients by it again, and skips the steps in which they overflow.
/// Each iteration calls scale(loss).backward(), step() for each optimizer, and then update(). After an error
/// before its step(), such as OutOfMemory, an iteration can begin again from zero_grad().
class GradScaler {
 public:
  /// Throws if an option is out of range.
  explicit GradScaler(const GradScalerOptions& options = {});

  /// The loss times the scale, in float32 or wider.
  Tensor scale(const Tensor& loss) const;
  /// Divides the gradients by the scale, as clipping needs. It may be called once, before step().
  void unscale_(Optimizer& optimizer);
  /// Unscales if that is still to do, then steps unless a gradient is infinite or NaN. Returns whether it stepped.
  bool step(Optimizer& optimizer);
  /// Ends an iteration: lowers the scale after an overflow and raises it after enough good steps, or else sets it.
  /// Throws after an overflow at `min_scale`, and stays usable.
  void update(std::optional<double> new_scale = {});

  /// The factor that scale() now applies.
  double get_scale() const { return options_.enabled ? scale_ : 1; }
  /// False if every call passes through.
  bool is_enabled() const { return options_.enabled; }

  /// "scale", "growth_factor", "backoff_factor", "growth_interval" and "_growth_tracker"; empty if disabled.
  NamedTensors state_dict() const;
  /// Restores them. A disabled scaler ignores the call.
  void load_state_dict(const NamedTensors& state);

 private:
  struct Check {
    bool stepped = false;
    std::function<bool()> overflowed;  // it may wait for the device
    std::weak_ptr<const void> first_gradient;
    mutable bool scaled_since = false;
  };

  Check* find_check(const Optimizer& optimizer);

  GradScalerOptions options_;
  float scale_;
  int64_t good_steps_ = 0;
  std::map<const Optimizer*, Check> checks_;  // the optimizers that were unscaled since the last update()
};

}  // namespace wick::optim
