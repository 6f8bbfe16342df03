// All modules.
#pragma once

#include "wick/nn/init.h"
#include "wick/nn/layers.h"
#include "wick/nn/module.h"
#include "wick/nn/transformer.h"
