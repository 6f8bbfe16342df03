// Optimizers, learning-rate schedules, gradient clipping and loss scaling.
#pragma once

#include "wick/optim/clip.h"
#include "wick/optim/grad_scaler.h"
#include "wick/optim/optimizer.h"
#include "wick/optim/schedule.h"
