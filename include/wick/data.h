// Everything for reading data and cutting it into batches.
#pragma once

#include "wick/data/batch.h"
#include "wick/data/collate.h"
#include "wick/data/corpus.h"
#include "wick/data/documents.h"
#include "wick/data/image.h"
#include "wick/data/image_dataset.h"
#include "wick/data/image_transform.h"
#include "wick/data/loader.h"
#include "wick/data/morphological_dataset.h"
#include "wick/data/sampler.h"
#include "wick/data/tokenizer.h"
#include "wick/data/vocabulary.h"
