// All modules.
#pragma once

#include "wick/nn/activations.h"
#include "wick/nn/compact.h"
#include "wick/nn/convolution.h"
#include "wick/nn/init.h"
#include "wick/nn/layers.h"
#include "wick/nn/lora.h"
#include "wick/nn/module.h"
#include "wick/nn/normalization.h"
#include "wick/nn/recurrent.h"
#include "wick/nn/spatial.h"
#include "wick/nn/summary.h"
#include "wick/nn/transformer.h"
