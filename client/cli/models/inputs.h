/* The files that -i names, from the command line to a workload's surfaces. */
#pragma once

#include "client/cli/arrays/npy.h"
#include "client/cli/models/model.h"
#include "client/cli/models/workload.h"
#include "client/cli/pictures/picture.h"

extern const command_option input_option;
extern const command_option resize_option;

typedef struct {
    char *port;
    char *path;
    FILE *file;
    npy_header header;
    const char *color; /* The port's colour order if the file is a picture; else NULL. */
    picture image;
} input_file;

/* Starts zero-filled. */
typedef struct {
    input_file *files;
    size_t count;
    const command_line *line;
    json_t *report; /* The importer's, once a picture or a missing input has called for it. */
    const json_t *interface; /* In that. */
} input_list;

typedef enum {
    INPUTS_REQUIRED,
    INPUTS_OPTIONAL,
} input_need;

/* Checks the files against the program's signature, before anything is compiled, and gives the
 * session the shapes of flexible inputs. */
bool inputs_open(input_list *inputs, const command_line *line, model_session *session,
                 input_need need, error_info *error);

/* NULL if that port was given no file. */
input_file *inputs_find(const input_list *inputs, const char *port);

/* Reads each file into its port's packed surface, and gives optional inputs their defaults. */
bool inputs_read(const input_list *inputs, workload *work, error_info *error);

void inputs_close(input_list *inputs);
