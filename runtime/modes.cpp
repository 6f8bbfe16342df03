// The thread-local state behind NoGradGuard, autocast and WinogradGuard.
#include "wick/modes.h"

#include <utility>

#include "runtime/fail.h"

namespace wick {
namespace {

thread_local bool grad_enabled = true;
thread_local std::optional<DType> low_precision;
thread_local bool winograd_enabled = false;

}  // namespace

bool is_grad_enabled() { return grad_enabled; }
void set_grad_enabled(bool enabled) { grad_enabled = enabled; }

AutoGradMode::AutoGradMode(bool enabled) : previous_(std::exchange(grad_enabled, enabled)) {}

AutoGradMode::~AutoGradMode() { grad_enabled = previous_; }

std::optional<DType> autocast_dtype() { return low_precision; }

AutocastGuard::AutocastGuard(DType dtype) : previous_(low_precision) {
  if (dtype != kFloat16 && dtype != kBFloat16 && dtype != kFloat32) {
    fail("autocast", "expected float16, bfloat16 or float32, got ", dtype);
  }
  low_precision = dtype == kFloat32 ? std::nullopt : std::optional(dtype);
}

AutocastGuard::~AutocastGuard() { low_precision = previous_; }

bool is_winograd_enabled() { return winograd_enabled; }

WinogradGuard::WinogradGuard(bool enabled) : previous_(std::exchange(winograd_enabled, enabled)) {}

WinogradGuard::~WinogradGuard() { winograd_enabled = previous_; }

}  // namespace wick
