#include "daemon/engine/ane/procedure.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/engine/ane/device.h"
#include "daemon/engine/ane/layout.h"
#include "daemon/os/log.h"
#include "daemon/os/memory.h"

#define OUTPUT_SUFFIX "@output"

/* _ANERequest's limits. Past them an eval fails with no error at all. */
enum {
    MAX_SYMBOLS = 255,
    MAX_PROCEDURES = 129,
    MAX_RANK = 5,
};

/* The inputs or the outputs of one procedure. */
typedef struct {
    object symbols; /* The names of the whole program's. */
    object indices; /* Which of those are this procedure's. */
    object layouts;
    size_t found_count;
} side;

static const char *role_of(const variant_tensor *tensor) {
    return tensor->is_output ? "output" : "input";
}

/* Puts the chip and the cure around the cause that `error` holds. */
static bool refuse(error_info *error) {
    return FAIL(error, CODE_REFUSED,
                "the Neural Engine of %s cannot take the program: %s; device cpu may run it",
                this_device.chip, error->message);
}

static bool check_tensor(const variant_tensor *tensor, error_info *error) {
    const tensor_layout *layout = &tensor->layout;
    char text[TENSOR_TEXT_SIZE];
    if (layout_has_dtype(layout->dtype) && layout->rank <= MAX_RANK && tensor_extent(layout) > 0)
        return true;
    return FAIL(error, CODE_REFUSED,
                "%s %s is %s, and ports hold floats or integers of up to 32 bits, in at most %d "
                "axes of which none is empty",
                role_of(tensor), tensor->symbol, tensor_describe(layout, text), MAX_RANK);
}

static bool check_function(const variant_function *function, error_info *error) {
    size_t outputs = 0;
    for (size_t i = 0; i < function->tensor_count; i++) {
        if (!check_tensor(&function->tensors[i], error))
            return false;
        outputs += function->tensors[i].is_output;
    }
    size_t inputs = function->tensor_count - outputs;
    if (inputs >= 1 && inputs <= MAX_SYMBOLS && outputs >= 1 && outputs <= MAX_SYMBOLS)
        return true;
    return FAIL(error, CODE_REFUSED,
                "function %s has %zu inputs and %zu outputs, and needs from 1 to %d of each",
                function->name, inputs, outputs, MAX_SYMBOLS);
}

bool procedures_check(const variant *source, error_info *error) {
    if (source->function_count > MAX_PROCEDURES) {
        error_set(error, CODE_REFUSED, "it has %zu functions, and the limit is %d",
                  source->function_count, MAX_PROCEDURES);
        return refuse(error);
    }
    for (size_t i = 0; i < source->function_count; i++) {
        if (!check_function(&source->functions[i], error))
            return refuse(error);
    }
    return true;
}

static bool names_tensor(object name, const variant_tensor *tensor) {
    const char *text = ns_text(name);
    size_t length = strlen(tensor->symbol);
    return strncmp(text, tensor->symbol, length) == 0 &&
           (!text[length] || (tensor->is_output && strcmp(text + length, OUTPUT_SUFFIX) == 0));
}

static int64_t find_symbol(const side *among, const variant_tensor *tensor) {
    for (size_t i = 0; i < ns_count(among->indices); i++) {
        int64_t index = ns_integer(ns_item(among->indices, i), SYMBOL_DROPPED);
        if (index >= 0 && names_tensor(ns_item(among->symbols, index), tensor))
            return index;
    }
    return SYMBOL_DROPPED;
}

static object find_layout(const side *among, const variant_tensor *tensor, const char *key) {
    for (size_t i = 0; i < ns_count(among->layouts); i++) {
        object entry = ns_item(among->layouts, i);
        if (names_tensor(ns_get(entry, key), tensor))
            return entry;
    }
    return NULL;
}

static reported_tensor read_layout(object entry) {
    static const char *const size_keys[AXIS_COUNT] = {"Batches", "Depth", "Channels", "Height",
                                                      "Width"};
    static const char *const stride_keys[AXIS_WIDTH] = {"BatchStride", "DepthStride", "PlaneStride",
                                                        "RowStride"};
    reported_tensor reported = {
        .type = ns_text(ns_get(entry, "Type")),
        .interleave = ns_integer(ns_get(entry, "Interleave"), 0),
    };
    for (size_t i = 0; i < AXIS_COUNT; i++)
        reported.sizes[i] = ns_integer(ns_get(entry, size_keys[i]), 0);
    for (size_t i = 0; i < AXIS_WIDTH; i++)
        reported.strides[i] = ns_integer(ns_get(entry, stride_keys[i]), 0);
    return reported;
}

/* A failure leaves a clause to follow the tensor's name. */
static bool read_tensor(side *among, const variant_tensor *tensor, procedure_tensor *out,
                        error_info *error) {
    out->symbol = find_symbol(among, tensor);
    if (out->symbol == SYMBOL_DROPPED) {
        out->wanted = (engine_tensor){
            .layout = tensor->layout, .bytes = tensor_extent(&tensor->layout), .order = UINT32_MAX};
        return !tensor->is_output || FAIL(error, CODE_REFUSED, "is not in the compiled program");
    }
    among->found_count++;
    if (out->symbol >= MAX_SYMBOLS)
        return FAIL(error, CODE_REFUSED, "is past the %d that all functions may have together",
                    MAX_SYMBOLS);
    object entry = find_layout(among, tensor, "Symbol");
    if (!entry)
        entry = find_layout(among, tensor, "Name");
    if (!entry)
        return FAIL(error, CODE_REFUSED, "has no layout in the compiled program");
    out->wanted.order = out->symbol;
    reported_tensor reported = read_layout(entry);
    return layout_from_report(&tensor->layout, &reported, &out->wanted, error);
}

static bool read_tensors(side *inputs, side *outputs, procedure *target, error_info *error) {
    const variant_function *function = target->function;
    for (size_t i = 0; i < function->tensor_count; i++) {
        const variant_tensor *tensor = &function->tensors[i];
        if (!read_tensor(tensor->is_output ? outputs : inputs, tensor, &target->tensors[i], error))
            return FAIL(error, CODE_REFUSED, "%s %s %s", role_of(tensor), tensor->symbol,
                        error->message);
    }
    /* Otherwise an input that Apple renamed would pass for one that it dropped. */
    if (inputs->found_count < ns_count(inputs->indices) ||
        outputs->found_count < ns_count(outputs->indices))
        return FAIL(error, CODE_REFUSED, "compiled, function %s has ports that its text lacks",
                    function->name);
    return inputs->found_count > 0 ||
           FAIL(error, CODE_REFUSED, "function %s uses none of its inputs", function->name);
}

static object find_entry(object description, int64_t id) {
    object entries = ns_get(description, "ANEFModelProcedures");
    for (size_t i = 0; i < ns_count(entries); i++) {
        object entry = ns_item(entries, i);
        if (ns_integer(ns_get(entry, "ANEFModelProcedureID"), -1) == id)
            return entry;
    }
    return NULL;
}

static object find_status(object attributes, const procedure *target) {
    object list = ns_get(attributes, "NetworkStatusList");
    for (size_t i = 0; i < ns_count(list); i++) {
        object status = ns_item(list, i);
        if (strcmp(ns_text(ns_get(status, "Name")), target->function->name) == 0)
            return status;
    }
    return ns_item(list, target->id);
}

static bool read_procedure(object attributes, bool is_alone, procedure *target, error_info *error) {
    object description = ns_get(attributes, "ANEFModelDescription");
    object ids = ns_get(description, "kANEFModelProcedureNameToIDMapKey");
    target->id = ns_integer(ns_get(ids, target->function->name), is_alone ? 0 : -1);
    bool has_id = target->id >= 0 && target->id < MAX_PROCEDURES;
    object entry = has_id ? find_entry(description, target->id) : NULL;
    if (!entry)
        return FAIL(error, CODE_REFUSED, "function %s is not in the compiled program",
                    target->function->name);
    object status = find_status(attributes, target);
    side inputs = {
        .symbols = ns_get(description, "kANEFModelInputSymbolsArrayKey"),
        .indices = ns_get(entry, "ANEFModelInputSymbolIndexArray"),
        .layouts = ns_get(status, "LiveInputList"),
    };
    side outputs = {
        .symbols = ns_get(description, "kANEFModelOutputSymbolsArrayKey"),
        .indices = ns_get(entry, "ANEFModelOutputSymbolIndexArray"),
        .layouts = ns_get(status, "LiveOutputList"),
    };
    return read_tensors(&inputs, &outputs, target, error);
}

typedef struct {
    const apple_model *model;
    size_t count;
    procedure *procedures;
} reading;

static bool read_all(void *context, error_info *error) {
    const reading *job = context;
    object attributes = job->model->route->attributes(job->model->object);
    for (size_t i = 0; i < job->count; i++) {
        if (!read_procedure(attributes, job->count == 1, &job->procedures[i], error)) {
            log_write(LOG_LEVEL_DEBUG, "attributes of %s: %s", job->model->folder,
                      ns_description(attributes));
            return refuse(error);
        }
    }
    return true;
}

bool procedures_read(const apple_model *model, const variant *source, procedure **out,
                     error_info *error) {
    procedure *procedures = allocate_array(source->function_count, sizeof *procedures);
    for (size_t i = 0; i < source->function_count; i++) {
        procedures[i].function = &source->functions[i];
        procedures[i].tensors =
            allocate_array(source->functions[i].tensor_count, sizeof(procedure_tensor));
    }
    *out = procedures;
    return ns_protect(read_all, &(reading){model, source->function_count, procedures}, error);
}

void procedures_free(procedure *procedures, size_t count) {
    for (size_t i = 0; procedures && i < count; i++)
        free(procedures[i].tensors);
    free(procedures);
}
