// Everything for training in several processes.
#pragma once

#include "wick/dist/data_parallel.h"
#include "wick/dist/process_group.h"
