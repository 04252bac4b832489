#include "tests/standin/target.h"

#include <stdio.h>
#include <stdlib.h>

/* The last row was tried only on an M3. Lists and state are refused for their types. */
static const char refused_everywhere[] =
    "acos,argsort,asin,atanh,band_part,cosh,cumsum,gather,gather_along_axis,gather_nd,gru,"
    "logical_or,logical_xor,lstm,mod,one_hot,pixel_unshuffle,random_normal,random_uniform,range_1d,"
    "reduce_argmax,reduce_argmin,reduce_prod,rnn,scatter,scatter_along_axis,scatter_nd,shape,sinh,"
    "sliding_windows,tan,topk,"
    "constexpr_cast,crop_resize,non_maximum_suppression,non_zero";

/* The default comes first. Kernels were measured on an M1, an M3 and an M5, so each chip here has
 * the limits of the one before it. */
static const machine machines[] = {
    {
        .name = "m4-macos27",
        .chip = 4,
        .macos = 27,
        .processor = "stand-in M4",
        .architecture = "h16g",
        .os_build = "26A0",
        .refused_ops = "pad",
        .missing_methods = "",
        .longest_side = 65536,
        .kernel_height = 30,
        .kernel_width = 15,
    },
    {
        .name = "m2-macos27",
        .chip = 2,
        .macos = 27,
        .processor = "stand-in M2 Max",
        .architecture = "h14g",
        .os_build = "26A0",
        .refused_ops = "cos,pad,sin",
        .missing_methods = "",
        .longest_side = 16384,
        .kernel_height = 29,
        .kernel_width = 13,
    },
    {
        .name = "m2-macos14",
        .chip = 2,
        .macos = 14,
        .processor = "stand-in M2 Pro",
        .architecture = "h14g",
        .os_build = "23J0",
        .refused_ops = "cos,logical_and,reverse,scaled_dot_product_attention,select,sin",
        .missing_methods = "aneArchitectureType,numANECores",
        .longest_side = 16384,
        .kernel_height = 29,
        .kernel_width = 13,
    },
};

const machine *target_machine(const controls *given) {
    for (size_t i = 0; i < sizeof machines / sizeof *machines; i++) {
        if (control_is(given, CONTROL_TARGET, "") ||
            control_is(given, CONTROL_TARGET, machines[i].name))
            return &machines[i];
    }
    fprintf(stderr, "stand-in: no such target: %s\n", given->values[CONTROL_TARGET]);
    abort();
}

bool target_lacks_op(const machine *target, const char *name) {
    return is_listed(refused_everywhere, name) || is_listed(target->refused_ops, name);
}

const char *processor_name(void) {
    controls given;
    controls_read(NULL, &given);
    return target_machine(&given)->processor;
}
