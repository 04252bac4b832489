/* MIL text, through the parser, the rewrites and the reports. */
#include "tests/fuzz/model_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    exercise_main_file(SOURCE_MIL, bytes, size);
    return 0;
}
