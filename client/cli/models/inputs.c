#include "client/cli/models/inputs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "client/cli/models/inspect_child.h"
#include "client/cli/pictures/formats.h"
#include "client/cli/support/element.h"
#include "client/cli/support/interface.h"
#include "client/cli/support/memory.h"
#include "proto/system/places.h"

static bool is_input(const char *text) {
    const char *equals = strchr(text, '=');
    return equals && equals != text && equals[1];
}

const command_option input_option = {.name = "input",
                                     .letter = 'i',
                                     .value = "NAME=FILE.npy",
                                     .help = "An input or a state, or a PNG or JPEG; one for each",
                                     .is_valid = is_input};

const command_option resize_option = {.name = "resize",
                                      .help = "Stretch each picture to its input's size"};

/* Puts the port, what it expects and the file in front of what is wrong with the file. */
static bool blame(const aneb_port *port, const input_file *input, error_info *error) {
    char expected[TENSOR_TEXT_SIZE];
    tensor_layout layout = port_layout(port);
    return FAIL(error, error->code, "%s '%s' expects %s and cannot take %s: %s",
                port_role_name(port), port->name, tensor_describe(&layout, expected), input->path,
                error->message);
}

static bool has_shape(const aneb_port *port, const npy_header *header) {
    bool same = port->rank == header->rank;
    for (size_t axis = 0; same && axis < port->rank; axis++)
        same = port->shape[axis] == header->shape[axis];
    return same;
}

static bool check_shape(const aneb_port *port, const npy_header *header, error_info *error) {
    char shape[TENSOR_TEXT_SIZE];
    return has_shape(port, header) || FAIL(error, CODE_INVALID_ARGUMENT, "it has shape %s",
                                           shape_describe(header->rank, header->shape, shape));
}

/* A signature does not tell what its ports mean, and a load, which does, may take minutes. */
static bool learn_interface(input_list *inputs, const aneb_function *function, error_info *error) {
    json_t *report;
    if (inputs->report)
        return true;
    if (!importer_report(inputs->line, "inspect", NULL, &report, error))
        return false;
    inputs->report = report;
    const json_t *functions = json_object_get(report, "functions");
    for (size_t i = 0; i < json_array_size(functions); i++) {
        if (strcmp(report_text(json_array_get(functions, i), "name"), function->name) == 0)
            inputs->interface = json_object_get(json_array_get(functions, i), "interface");
    }
    return true;
}

static bool is_missing(const input_list *inputs, const aneb_port *port) {
    return port->role == ANEB_ROLE_INPUT && !inputs_find(inputs, port->name) &&
           !interface_default(inputs->interface, port->name, &(double){0});
}

/* Adds "'x' float16 [1, 8]" to the message, for each port or each missing input. */
static void list_ports(const aneb_function *function, const input_list *unless_in,
                       error_info *error) {
    const char *separator = " ";
    for (size_t i = 0; i < function->port_count; i++) {
        const aneb_port *port = function->ports[i];
        if (unless_in && !is_missing(unless_in, port))
            continue;
        char expected[TENSOR_TEXT_SIZE];
        tensor_layout layout = port_layout(port);
        error_set(error, error->code, "%s%s'%s' %s%s", error->message, separator, port->name,
                  tensor_describe(&layout, expected), port->flexible ? " (flexible)" : "");
        separator = ", ";
    }
}

static const aneb_port *find_port(const aneb_function *function, const char *name,
                                  error_info *error) {
    for (size_t i = 0; i < function->port_count; i++) {
        if (strcmp(function->ports[i]->name, name) == 0)
            return function->ports[i];
    }
    error_set(error, CODE_NOT_FOUND, "there is no input '%s'; '%s' takes%s", name, function->name,
              function->port_count ? "" : " none");
    list_ports(function, NULL, error);
    return NULL;
}

static const aneb_function *find_function(const aneb_signature *signature, const char *name,
                                          error_info *error) {
    if (!name)
        name = signature->default_function;
    for (size_t i = 0; name && i < signature->function_count; i++) {
        if (strcmp(signature->functions[i]->name, name) == 0)
            return signature->functions[i];
    }
    if (name)
        error_set(error, CODE_NOT_FOUND, "there is no function '%s'; give --function one of", name);
    else
        error_set(error, CODE_NOT_FOUND, "no function is the default; give --function one of");
    for (size_t i = 0; i < signature->function_count; i++) {
        error_set(error, error->code, "%s%s '%s'", error->message, i ? "," : "",
                  signature->functions[i]->name);
    }
    return NULL;
}

/* Gives the file the header that an .npy of its pixels would have. */
static bool read_picture(const input_list *inputs, input_file *input, const aneb_port *port,
                         picture_reader *read, error_info *error) {
    tensor_layout layout = port_layout(port);
    input->color = interface_color(inputs->interface, "inputs", port->name);
    if (!input->color || !layout_holds_picture(&layout))
        return FAIL(error, CODE_INVALID_ARGUMENT,
                    "it is a picture, but the model declares no image there, so its scale is "
                    "unknown; give an .npy file, or convert the model with coremltools.ImageType");
    bool resizes = option_text(inputs->line, &resize_option);
    picture_size size = layout_picture_size(&layout);
    if (!read(input->file, resizes || port->flexible ? (picture_size){0} : size, &input->image,
              error))
        return false;
    size = resizes ? size : picture_upright_size(&input->image);
    input->header =
        (npy_header){.rank = layout.rank, .shape = {1, layout.shape[1], size.height, size.width}};
    return true;
}

static bool open_file(input_list *inputs, input_file *input, const aneb_port *port,
                      const aneb_function *function, model_session *session, error_info *error) {
    input->file = fopen(input->path, "rb");
    if (!input->file)
        return FAIL(error, CODE_IO, "%s", strerror(errno));
    const npy_header *header = &input->header;
    picture_reader *read = picture_reader_for(input->file);
    bool is_open = read ? learn_interface(inputs, function, error) &&
                              read_picture(inputs, input, port, read, error)
                        : npy_read_header(input->file, &input->header, error);
    if (!is_open)
        return false;
    if (!port->flexible)
        return check_shape(port, header, error);
    /* A default shape is left unsaid, to share the variant that `aneb compile` made. */
    if (!has_shape(port, header))
        model_session_shape(session, port->name, header->rank, header->shape);
    return true;
}

/* zsh, the Mac's shell, leaves the ~ in NAME=~/FILE as it is. */
static char *expand_home(const char *path) {
    if (strncmp(path, "~/", strlen("~/")) == 0)
        return format_string("%s%s", places_home(), path + 1);
    return format_string("%s", path);
}

static bool add_input(input_list *inputs, const char *text, const aneb_function *function,
                      model_session *session, error_info *error) {
    const char *equals = strchr(text, '=');
    input_file *input = &inputs->files[inputs->count++];
    input->port = format_string("%.*s", (int)(equals - text), text);
    input->path = expand_home(equals + 1);
    const aneb_port *port = find_port(function, input->port, error);
    if (!port)
        return false;
    const input_file *first = inputs_find(inputs, input->port);
    if (first != input) {
        error_set(error, CODE_INVALID_ARGUMENT, "it is given twice, first as %s", first->path);
        return blame(port, input, error);
    }
    return open_file(inputs, input, port, function, session, error) || blame(port, input, error);
}

static bool check_complete(input_list *inputs, const aneb_function *function, error_info *error) {
    for (size_t i = 0; i < function->port_count; i++) {
        const aneb_port *port = function->ports[i];
        if (is_missing(inputs, port) && !learn_interface(inputs, function, error))
            return false;
        if (is_missing(inputs, port)) {
            error_set(error, CODE_INVALID_ARGUMENT, "missing input; give -i NAME=FILE.npy for");
            list_ports(function, inputs, error);
            return false;
        }
    }
    return true;
}

bool inputs_open(input_list *inputs, const command_line *line, model_session *session,
                 input_need need, error_info *error) {
    inputs->files = allocate_array(line->given_count, sizeof *inputs->files);
    inputs->line = line;
    aneb_signature *signature = NULL;
    if (!model_describe(session, &signature, error))
        return false;
    const aneb_function *function = find_function(signature, session->options.function, error);
    bool done = function != NULL;
    const char *text;
    while (done && (text = option_at(line, &input_option, inputs->count)))
        done = add_input(inputs, text, function, session, error);
    done = done && (need == INPUTS_OPTIONAL || check_complete(inputs, function, error));
    aneb_free(signature);
    return done;
}

input_file *inputs_find(const input_list *inputs, const char *port) {
    for (size_t i = 0; i < inputs->count; i++) {
        if (strcmp(inputs->files[i].port, port) == 0)
            return &inputs->files[i];
    }
    return NULL;
}

/* A picture that is resized takes whatever size the model was loaded with. */
static bool read_file(const input_list *inputs, const input_file *input, const aneb_port *port,
                      void *data, error_info *error) {
    tensor_layout layout = port_layout(port);
    bool is_resized = input->color && option_text(inputs->line, &resize_option);
    if (!(is_resized && layout_holds_picture(&layout)) && !check_shape(port, &input->header, error))
        return false;
    if (!input->color)
        return npy_read_data(input->file, &input->header, layout.dtype, data, error);
    picture_to_tensor(&input->image, input->color, &layout, data);
    return true;
}

/* The value is converted and checked as one from a file would be. */
static bool fill_port(const aneb_port *port, double value, void *data, error_info *error) {
    npy_header header = {.kind = 'f', .size = sizeof value, .count = 1};
    size_t size = dtype_size((tensor_dtype)port->dtype);
    FILE *stream = require_memory(fmemopen(&value, sizeof value, "rb"));
    uint64_t element;
    bool fits = npy_read_data(stream, &header, (tensor_dtype)port->dtype, &element, error);
    fclose(stream);
    for (size_t i = 0, count = port_element_count(port); fits && i < count; i++)
        memcpy((char *)data + i * size, &element, size);
    return fits ||
           FAIL(error, CODE_INVALID_MODEL,
                "the input '%s' cannot hold its default, %g; give it with -i", port->name, value);
}

bool inputs_read(const input_list *inputs, workload *work, error_info *error) {
    for (size_t i = 0; i < work->info->port_count; i++) {
        const aneb_port *port = work->info->ports[i];
        const input_file *input = inputs_find(inputs, port->name);
        double value = 0;
        if (port->role == ANEB_ROLE_OUTPUT ||
            (!input && !interface_default(inputs->interface, port->name, &value)))
            continue;
        void *data = aneb_surface_lock(work->surfaces[i], ANEB_ACCESS_READ_WRITE);
        bool done = input ? read_file(inputs, input, port, data, error) || blame(port, input, error)
                          : fill_port(port, value, data, error);
        aneb_surface_unlock(work->surfaces[i], ANEB_ACCESS_READ_WRITE);
        if (!done)
            return false;
    }
    return true;
}

void inputs_close(input_list *inputs) {
    for (size_t i = 0; i < inputs->count; i++) {
        free(inputs->files[i].port);
        free(inputs->files[i].path);
        picture_free(&inputs->files[i].image);
        if (inputs->files[i].file)
            fclose(inputs->files[i].file);
    }
    free(inputs->files);
    json_decref(inputs->report);
}
