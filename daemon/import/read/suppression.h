/* Writes a detector's non-maximum-suppression stage as MIL ops. */
#pragma once

#include "daemon/import/read/stage.h"

/* The stage must have a description. */
bool suppression_read(pipeline_reader *pipeline, const Coreml__Model *stage, name_table *values);
