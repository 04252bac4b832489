#include "daemon/import/target/rules.h"

#include "daemon/import/passes/operands.h"
#include "daemon/import/target/tests.h"

#define PROBES "pitsianis/AppleNeuralEngine.jl"
#define GUIDE "sbryngelson/ane-guide"
#define SWEEP "0xCopy/ANE"
#define QWEN "True2456/qwen-ane"

#define CONVOLUTIONS " conv conv_transpose "
#define POOLS "avg_pool l2_pool max_pool "
#define QUANTISED " constexpr_affine_dequantize constexpr_blockwise_shift_scale "

/* The first that holds is the one that users are told of. */
static const target_rule rules[] = {
    {"dynamic-shape", EFFECT_REFUSED, EVIDENCE_CONFIRMED, NULL, has_unknown_size,
     "a size is not known until the program runs, and the ANE needs fixed shapes",
     "fix flexible inputs with --shape; move ops whose shape depends on data out of the program",
     GUIDE},
    {"bf16", EFFECT_REFUSED, EVIDENCE_SINGLE, NULL, has_bf16, "the ANE has no bf16", "use fp16",
     GUIDE},
    {"gather", EFFECT_REFUSED, EVIDENCE_CONFIRMED, " gather gather_along_axis gather_nd ",
     is_unavailable, "the ANE cannot look elements up by index",
     "use `gather` with constant indices, or pass the rows as an input", PROBES},
    {"fp32", EFFECT_REFUSED, EVIDENCE_CONFIRMED, NULL, computes_in_fp32,
     "this computes in fp32, and the ANE computes only in fp16",
     "load it with --precision fp16, and compare the answers with `aneb verify`", PROBES},
    {"recurrent", EFFECT_REFUSED, EVIDENCE_CONFIRMED, " gru lstm rnn ", is_refused,
     "the ANE has no recurrent ops",
     "aneb unrolls up to 128 steps in fp16: feed it shorter pieces, and carry h and c over",
     PROBES},
    {"op", EFFECT_REFUSED, EVIDENCE_CONFIRMED, NULL, is_refused,
     "this target's compiler refuses the op", "write it with other ops", PROBES},
    {"unprobed-op", EFFECT_REFUSED, EVIDENCE_DISPUTED, NULL, is_unprobed,
     "the op is not known to run on any ANE",
     "write it with other ops, or let Apple decide with --device ane", PROBES},
    {"rough-op", EFFECT_WRONG, EVIDENCE_CONFIRMED, NULL, is_rough,
     "the ANE computes this op with a large error", "write it with other ops", PROBES},
    {"unchecked", EFFECT_REFUSED, EVIDENCE_DISPUTED, NULL, is_unchecked,
     "aneb cannot tell what form the op has",
     "give it constant parameters, or let Apple decide with --device ane", PROBES},
    {"integers", EFFECT_REFUSED, EVIDENCE_CONFIRMED, NULL, has_integers,
     "this has integers that change from eval to eval, which the ANE cannot hold",
     "compute in fp16, which is exact up to 2048", PROBES},
    {"short-indices", EFFECT_WRONG, EVIDENCE_SINGLE, " gather reduce_argmax reduce_argmin ",
     has_short_indices, "with 16-bit indices this compiles, and gives wrong numbers",
     "leave it to the CPU, with device auto", PROBES},
    {"bools", EFFECT_REFUSED, EVIDENCE_CONFIRMED, NULL, reads_foreign_bools,
     "the ANE has bools only from its own comparisons", "keep masks as 0 and 1 in fp16", PROBES},
    {"conv-3d", EFFECT_REFUSED, EVIDENCE_SINGLE, CONVOLUTIONS POOLS, has_three_spatial_axes,
     "the op has three spatial axes", "fold depth into the batch or the channels", GUIDE},
    {"rank", EFFECT_REFUSED, EVIDENCE_SINGLE, NULL, has_high_rank,
     "a tensor's rank is above 5, or a product's above 4", "merge neighbouring axes with reshape",
     GUIDE},
    {"empty-axis", EFFECT_REFUSED, EVIDENCE_SINGLE, NULL, has_empty_axis,
     "a tensor has an axis of size 0", "remove the empty tensor", GUIDE},
    {"scalar", EFFECT_REFUSED, EVIDENCE_SINGLE, NULL, has_scalar,
     "a tensor has no axes, and the ANE gives such ports no layout",
     "give it the shape [1], as `keep_dims` does", "freedomtan/coreml_to_ane_hwx"},
    {"conv-runtime-weights", EFFECT_CRASH, EVIDENCE_SINGLE, CONVOLUTIONS,
     has_batched_runtime_weights,
     "a convolution with weights that are not constant, on a batch of 2 or more, crashes Apple's "
     "compiler service",
     "use a batch of 1, or matmul", GUIDE},
    {"long-softmax", EFFECT_WRONG, EVIDENCE_SINGLE, " softmax scaled_dot_product_attention ",
     has_long_softmax, "softmax over an axis this long is normalised tile by tile",
     "write it out with reduce_max, sub, exp, reduce_sum and real_div",
     "loading-awesome/MiniMax-H3-Swift"},
    {"long-axis", EFFECT_REFUSED, EVIDENCE_CONFIRMED, NULL, has_long_axis,
     "one of a tensor's last two axes is longer than 16384, or another than 65536",
     "reshape the axis into two", GUIDE},
    {"many-channels", EFFECT_REFUSED, EVIDENCE_CONFIRMED, CONVOLUTIONS, is_large_product,
     "the convolution has over 16384 input channels, or 32768 output channels",
     "divide the channels among several convolutions", SWEEP},
    {"kernel-16", EFFECT_WRONG, EVIDENCE_SINGLE, CONVOLUTIONS, has_square_kernel_of_16,
     "some 16 by 16 kernels compile, and give garbage", "add up two narrower convolutions", SWEEP},
    {"wide-kernel", EFFECT_REFUSED, EVIDENCE_CONFIRMED, CONVOLUTIONS, has_wide_kernel,
     "the kernel is over 15 wide (13 before the M3), or over 29 high",
     "add up several smaller convolutions", GUIDE},
    {"dilation", EFFECT_REFUSED, EVIDENCE_DISPUTED, CONVOLUTIONS, has_wide_dilation,
     "the dilation is over 8, the most that is known to run",
     "add up a convolution for each tap, on slices of the input", GUIDE},
    {"pool-window", EFFECT_REFUSED, EVIDENCE_SINGLE, " " POOLS, has_wide_window,
     "the window is over 29 on a side", "pool twice, with smaller windows", GUIDE},
    {"constant-operand", EFFECT_REFUSED, EVIDENCE_SINGLE, " matmul ", has_untransposed_weights,
     "a constant right operand needs `transpose_y`", "use linear",
     "joshuaswarren/mil-hwx-compiler"},
    {"attention-mask", EFFECT_WRONG, EVIDENCE_CONFIRMED, " scaled_dot_product_attention ", has_mask,
     "the ANE may ignore the mask", "write it as matmul, add, softmax, matmul", SWEEP},
    {"backward-slice", EFFECT_REFUSED, EVIDENCE_DISPUTED, " slice_by_index ", slices_backwards,
     "a slice with a negative stride is not known to run on any ANE",
     "use reverse, then a slice forwards", PROBES},
    {"last-axis-slice", EFFECT_WRONG, EVIDENCE_SINGLE, " crop slice_by_index slice_by_size split ",
     slices_last_axis,
     "on the M1 and M2, a slice that starts inside the last axis turns values above 4094 into "
     "infinity",
     "slice another axis", GUIDE},
    {"softplus", EFFECT_WRONG, EVIDENCE_SINGLE, " softplus softplus_parametric ",
     may_saturate_softplus, "softplus is wrong for values above about 10.4",
     "write it as maximum(x, softplus(minimum(x, 10)))", QWEN},
    {"blockwise", EFFECT_REFUSED, EVIDENCE_CONFIRMED, QUANTISED, has_scales_in_blocks,
     "the weights have scales for blocks or input channels, so the ANE gets them as fp16",
     "use one scale for each output channel, or a palette", SWEEP},
    {"weight-form", EFFECT_REFUSED, EVIDENCE_DISPUTED,
     QUANTISED "constexpr_lut_to_dense constexpr_sparse_to_dense ", has_odd_weight_form,
     "this form of compression is not known to run, so the ANE gets the weights as fp16",
     "use int8, or one palette of 1, 2, 4, 6 or 8 bits for each tensor", SWEEP},
    {"weight-type", EFFECT_WRONG, EVIDENCE_SINGLE, QUANTISED, has_odd_integer_weights,
     "uint8 and 4-bit weights have given wrong results, so the ANE gets them as int8",
     "quantise to int8", QWEN},

    {"long-sum", EFFECT_RISK, EVIDENCE_CONFIRMED, " conv linear ", has_long_sum,
     "each result sums 32768 products or more, and a sum that reaches 32768 becomes infinity or "
     "zero",
     "scale a factor down first, and compare the devices with `aneb verify`", GUIDE},
    {"tiny-factor", EFFECT_RISK, EVIDENCE_SINGLE, " mul ", has_subnormal_factor,
     "this multiplies by less than 6.1e-5, and products that small become zero",
     "scale later, or in two steps, so that values stay above 6.1e-5",
     "loading-awesome/MiniMax-H3-Swift"},
};

static const target_rule *const rules_end = rules + sizeof rules / sizeof *rules;

static bool holds(const target_rule *rule, const target *chip, const mil_operation *operation) {
    return (!rule->operations || operation_among(operation, rule->operations)) &&
           rule->test(chip, operation);
}

const target_rule *target_objection(const target *chip, const mil_operation *operation) {
    for (const target_rule *rule = rules; rule->effect != EFFECT_RISK; rule++) {
        if (holds(rule, chip, operation))
            return rule;
    }
    return NULL;
}

const target_rule *target_rule_with(const target *chip, const mil_operation *operation,
                                    rule_effect effect) {
    for (const target_rule *rule = rules; operation->is_checked && rule < rules_end; rule++) {
        if (rule->effect == effect && holds(rule, chip, operation))
            return rule;
    }
    return NULL;
}

bool target_makes_bool(const target *chip, const mil_variable *variable) {
    const mil_operation *maker = variable->producer;
    return maker && !mil_is_constant(variable) &&
           operation_among(maker, " equal greater greater_equal less less_equal not_equal ") &&
           !target_objection(chip, maker);
}

bool operation_is_port_cast(const mil_operation *operation) {
    if (!mil_operation_is(operation, "cast") || !operation->is_checked)
        return false;
    const mil_variable *x = mil_operand(operation, "x");
    mil_dtype result = operation->outputs[0]->type.dtype;
    if (x->type.dtype == MIL_FP16)
        return result == MIL_FP32;
    return x->type.dtype == MIL_FP32 && result == MIL_FP16 && !x->producer && !x->value;
}

bool operation_has_fp32(const mil_operation *operation) {
    return !operation_is_port_cast(operation) && touches_fp32(NULL, operation);
}
