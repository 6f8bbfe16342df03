// Offers the optimizers, schedules, clipping and loss scaling.
#include "wick/optim.h"

#include "tests/interop/server/bind.h"

namespace wick::interop {

using namespace optim;
using Betas = std::pair<double, double>;

READ(Betas) { return {read<double>(value.items.at(0)), read<double>(value.items.at(1))}; }
READ_OPTIONS(SGDOptions, lr, momentum, dampening, weight_decay, nesterov)
READ_OPTIONS(AdamOptions, lr, betas, eps, weight_decay, amsgrad)
READ_OPTIONS(AdamWOptions, lr, betas, eps, weight_decay, amsgrad)
READ_OPTIONS(RMSpropOptions, lr, alpha, eps, weight_decay, momentum, centered)
READ_OPTIONS(AdagradOptions, lr, lr_decay, weight_decay, initial_accumulator_value, eps)
READ_OPTIONS(PlateauOptions, mode, factor, patience, threshold, threshold_mode, cooldown, min_lr, eps)
READ_OPTIONS(GradScalerOptions, init_scale, growth_factor, backoff_factor, growth_interval, min_scale, enabled)

#define OPTIMIZER(Class)                             \
  CLASS(Class, std::vector<Tensor>, Class##Options); \
  METHOD(Class, add_param_group)
#define OF_OPTIMIZER(name) METHOD(Optimizer, name)
#define OF_SCHEDULER(name) METHOD(LambdaLR, name)
#define OF_PLATEAU(name) METHOD(ReduceLROnPlateau, name)
#define OF_SCALER(name) METHOD(GradScaler, name)
#define SCHEDULE(name)                                                                                   \
  bind<decltype(parameters_of(name))>("optim::" #name, [](auto&... a) -> decltype(name(a...), Value()) { \
    return keep(new Held<Schedule>(name(a...)));                                                         \
  })

void define_optim() {
  EACH(OPTIMIZER, SGD, Adam, AdamW, RMSprop, Adagrad);
  EACH(OF_OPTIMIZER, step, zero_grad, set_option, state_dict, load_state_dict);
  EACH(FUNCTION, optim::clip_grad_norm_, optim::clip_grad_value_);
  EACH(SCHEDULE, constant_schedule, linear_schedule, cosine_schedule, inverse_sqrt_schedule, step_schedule);
  CLASS(LambdaLR, Optimizer, Schedule);
  EACH(OF_SCHEDULER, step, get_last_lr, state_dict, load_state_dict);
  CLASS(ReduceLROnPlateau, Optimizer, PlateauOptions);
  EACH(OF_PLATEAU, step, state_dict, load_state_dict);
  CLASS(GradScaler, GradScalerOptions);
  EACH(OF_SCALER, scale, unscale_, step, update, get_scale, state_dict, load_state_dict);
}

}  // namespace wick::interop
