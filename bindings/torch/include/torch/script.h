// Stands where LibTorch has TorchScript, to say why a program that needs it does not build.
#pragma once

#error "wick::torch leaves out TorchScript (torch/script.h): define the model with torch::nn and load its safetensors"
