/* Joins a pipeline's stages into one function, which is then split between devices as any other. */
#pragma once

#include "daemon/import/read/package_reader.h"

/* NULL if the model is no pipeline. */
const Coreml__Pipeline *pipeline_in(const Coreml__Model *model);

/* Adds the function `main`, for a pipeline or for a suppression stage on its own. */
bool pipeline_read(package_reader *reader, Coreml__Model *model);
