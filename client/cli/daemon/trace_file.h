/* Writes the daemon's trace events in the JSON Trace Event Format, which Perfetto opens. Each app
 * is a process there, with a track for each device and kind of event. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

#include "aneb.pb-c.h"

typedef struct {
    FILE *file;
    bool standin; /* Set this if the ANE's events are the stand-in's. */
    json_t *apps; /* Each name's number, from 1. */
    struct app_tracks *tracks;
    uint64_t events;
    bool has_records;
} trace_file;

/* Failures show in ferror(). */
void trace_file_begin(trace_file *trace, FILE *file);
void trace_file_add(trace_file *trace, const Aneb__TraceEvent *event);
void trace_file_end(trace_file *trace, uint64_t dropped);
