/* How the broker runs aneb-import.
 *
 *   aneb-import scan FILE --format mil|mlmodel [OPTION]...
 *   aneb-import import PROGRAM_FOLDER VARIANT_FOLDER [--function NAME] [--shape INPUT=1x3x8]...
 *                      [--optimize] [OPTION]...
 *
 * Options: --build-id ID, --max-memory BYTES, --max-ops COUNT.
 *
 * PROGRAM_FOLDER holds the main file, under one of the two names below, and the files that it
 * refers to. VARIANT_FOLDER exists and is empty; see daemon/engine/variant.h for what goes there.
 * Shapes apply to the inputs of --function, or of the default function. Both commands write one
 * ImportAnswer (proto/import.proto) to standard output and exit 0, even if it holds an error.
 * Places in messages start with the main file's name: "model.mil:3:14: ...".
 *
 * `aneb inspect` and `aneb check` run it too, on the user's own files:
 *
 *   aneb-import inspect|check|print FILE WEIGHTS_FOLDER --format mil|mlmodel [--function ...]...
 *
 * These write JSON, or MIL text for `print`, and exit 0; or they write a message and exit 1. */
#pragma once

/* Part of every variant's key. Raise it when the same program would be written differently,
 * or when the cpu engine learns an op, since its refusal is stored with the variant. */
enum {
    IMPORT_VERSION = 2
};
