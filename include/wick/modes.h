// Scopes that change how ops run on the current thread: gradient recording, mixed precision, Winograd's
// algorithm and anomaly mode.
#pragma once

#include <optional>

#include "wick/dtype.h"

namespace wick {

/// Whether ops record a graph on this thread.
bool is_grad_enabled();
/// Sets it until further notice. AutoGradMode also restores it.
void set_grad_enabled(bool enabled);

/// Turns gradient recording on or off until it is destroyed.
class AutoGradMode {
 public:
  /// Remembers the thread's present mode, to restore it.
  explicit AutoGradMode(bool enabled);
  ~AutoGradMode();
  AutoGradMode(const AutoGradMode&) = delete;
  AutoGradMode& operator=(const AutoGradMode&) = delete;

 private:
  bool previous_;
};

/// Turns gradient recording off until it is destroyed.
class NoGradGuard : public AutoGradMode {
 public:
  /// Give it a name: a temporary ends at once.
  NoGradGuard() : AutoGradMode(false) {}
};

/// The 16-bit type of this thread's innermost autocast scope, if it is on.
std::optional<DType> autocast_dtype();

/// Until it is destroyed, products and attention take and give `dtype` (kFloat16 or kBFloat16), while softmax, norms,
/// sums and losses give float32. kFloat32 turns autocast off. Scopes nest.
class AutocastGuard {
 public:
  /// Throws for any dtype but those three.
  explicit AutocastGuard(DType dtype);
  ~AutocastGuard();
  AutocastGuard(const AutocastGuard&) = delete;
  AutocastGuard& operator=(const AutocastGuard&) = delete;

 private:
  std::optional<DType> previous_;
};

/// Calls `function` inside an AutocastGuard and returns its result.
template <class Function>
auto autocast(DType dtype, Function&& function) {
  const AutocastGuard guard(dtype);
  return function();
}

/// Whether convolutions on this thread may use Winograd's algorithm. By default they may not.
bool is_winograd_enabled();

/// Until it is destroyed, 3 x 3 convolutions on this thread may use Winograd's algorithm, and later so may their
/// gradients. That is often twice as fast on a CPU, but a result's rounding error then depends on the pixels around its
/// window too: zeros and small integers are not exact, and a huge value disturbs its neighbours.
class WinogradGuard {
 public:
  /// Turns it on or off. Scopes nest.
  explicit WinogradGuard(bool enabled = true);
  ~WinogradGuard();
  WinogradGuard(const WinogradGuard&) = delete;
  WinogradGuard& operator=(const WinogradGuard&) = delete;

 private:
  bool previous_;
};

/// Whether anomaly mode is on for this thread.
bool is_anomaly_enabled();

/// Anomaly mode: until it is destroyed, the first op or gradient on this thread that gives a NaN throws an Error, which
/// names it and describes its inputs. Infinities pass. It is slow, and on a GPU it waits for each op.
class AnomalyGuard {
 public:
  /// Turns the mode on or off. Scopes nest.
  explicit AnomalyGuard(bool enabled = true);
  ~AnomalyGuard();
  AnomalyGuard(const AnomalyGuard&) = delete;
  AnomalyGuard& operator=(const AnomalyGuard&) = delete;

 private:
  bool previous_;
};

}  // namespace wick
