/* Any bytes as the description beside an .mlmodelc's text, which must load whatever they are. */
#include <assert.h>
#include <string.h>

#include "proto/base/model_files.h"
#include "tests/fuzz/model_file.h"

static const char text[] = "program(1.3) { func main<ios18>(tensor<fp32, [1, 4]> x) {"
                           "  tensor<fp32, [1, 4]> y = softmax(x = x); } -> (y); }";

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    scratch_write(DESCRIPTION_FILE, bytes, size);
    const char *path = scratch_write(MAIN_FILE_MIL, text, strlen(text));
    mil_program *program = NULL;
    error_info error;
    bool was_read = source_read(path, MAIN_FILE_MIL, SOURCE_MIL, 0, &program, &error);
    assert(was_read);
    check_interface(program);
    mil_program_free(program);
    return 0;
}
