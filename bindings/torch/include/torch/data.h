// All of torch::data.
#pragma once

#include "torch/data/dataloader.h"
#include "torch/data/datasets.h"
#include "torch/data/example.h"
#include "torch/data/samplers.h"
#include "torch/data/transforms.h"
