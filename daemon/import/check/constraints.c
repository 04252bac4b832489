#include "daemon/import/check/constraints.h"

#include <string.h>

const constraint constraints[] = {
    {"dynamic-shape", EFFECT_REFUSED, EVIDENCE_CONFIRMED, .test = has_unknown_size,
     .message = "a size is not known until the program runs, and the ANE needs fixed shapes",
     .cure = "fix flexible inputs with --shape; move ops whose shape depends on data out of the "
             "program"},
    {"fp32", EFFECT_REFUSED, EVIDENCE_CONFIRMED, .test = computes_in_fp32,
     .message = "this computes in fp32, and the ANE computes only in fp16",
     .cure = "use fp16; in coremltools, convert with compute_precision=ct.precision.FLOAT16"},
    {"wide-kernel", EFFECT_REFUSED, EVIDENCE_CONFIRMED, " conv conv_transpose ", has_wide_kernel,
     .message = "the kernel is 16 or more wide",
     .cure = "add up several narrower convolutions, or reshape so that the long axis is channels"},
    {"wide-kernel-m1", EFFECT_REFUSED, EVIDENCE_SINGLE, " conv conv_transpose ",
     has_kernel_too_wide_for_m1, .message = "the kernel is 14 or 15 wide, which an M1 refuses",
     .cure = "add up two narrower convolutions"},
    {"rank", EFFECT_REFUSED, EVIDENCE_SINGLE, .test = has_high_rank,
     .message = "a tensor's rank is above 5", .cure = "merge neighbouring axes with reshape"},
    {"empty-axis", EFFECT_REFUSED, EVIDENCE_SINGLE, .test = has_empty_axis,
     .message = "a tensor has an axis of size 0", .cure = "remove the empty tensor"},
    {"long-axis", EFFECT_REFUSED, EVIDENCE_SINGLE, .test = has_long_axis,
     .message = "a height or width is above 16384 (65536 from the M4 on), or there are more than "
                "65536 channels",
     .cure = "split the axis, or reshape it into two"},
    {"bf16", EFFECT_REFUSED, EVIDENCE_SINGLE, .test = has_bf16, .message = "this uses bf16",
     .cure = "use fp16"},
    {"conv-3d", EFFECT_REFUSED, EVIDENCE_SINGLE, " conv conv_transpose ", has_three_spatial_axes,
     .message = "the convolution has three spatial axes",
     .cure = "fold depth into the batch, and add up 2-D convolutions"},
    {"conv-runtime-weights", EFFECT_REFUSED, EVIDENCE_SINGLE, " conv ", has_batched_runtime_weights,
     .message = "a convolution with weights that are not constant, on a batch of 2 or more, "
                "crashes Apple's compiler service",
     .cure = "use a batch of 1, or matmul"},
    {"conv-bias", EFFECT_REFUSED, EVIDENCE_SINGLE, " conv ", has_bias,
     .message = "conv has a `bias`, which has failed in MIL that was written by hand",
     .cure = "if the compile fails, add the bias with `add`"},
    {"many-weights", EFFECT_REFUSED, EVIDENCE_SINGLE, .test_site = passes_most_blobs,
     .message = "the function has more than 16 constants in weight files",
     .cure = "if the compile fails, join weights into fewer tensors, or split the program"},
    {"blockwise", EFFECT_REFUSED, EVIDENCE_SINGLE, " constexpr_blockwise_shift_scale ",
     .message = "the weights have blockwise scales",
     .cure = "use one scale a channel (constexpr_affine_dequantize), or a palette"},
    {"concat", EFFECT_REFUSED, EVIDENCE_DISPUTED, " concat ",
     .message = "concat fails for some projects and works for others",
     .cure = "if the compile fails, return the parts as separate outputs"},
    {"gelu", EFFECT_REFUSED, EVIDENCE_DISPUTED, " gelu ",
     .message = "gelu fails for some projects and works for others",
     .cure = "if the compile fails, write it out with tanh, mul and add"},
    {"rsqrt", EFFECT_REFUSED, EVIDENCE_DISPUTED, " rsqrt ",
     .message = "rsqrt fails for some projects and works for others",
     .cure = "if the compile fails, use pow with y = -0.5"},
    {"exp-log-sqrt", EFFECT_REFUSED, EVIDENCE_DISPUTED, " exp log sqrt ",
     .message = "exp, log and sqrt fail for some projects and work for others",
     .cure = "if the compile fails, give log an `epsilon`, and write sqrt as pow with y = 0.5"},
    {"reduce-mean", EFFECT_REFUSED, EVIDENCE_DISPUTED, " reduce_mean ",
     .message = "reduce_mean fails for some projects and works for others",
     .cure = "if the compile fails, use reduce_sum and mul"},
    {"stack-tile", EFFECT_REFUSED, EVIDENCE_DISPUTED, " stack tile ",
     .message = "stack and tile have been refused",
     .cure = "if the compile fails, use concat, or let the next op broadcast"},
    {"gather", EFFECT_REFUSED, EVIDENCE_DISPUTED, " gather ",
     .message = "gather works for few shapes, if any",
     .cure = "look the rows up in your own code, and pass them as an input"},
    {"l2-norm", EFFECT_REFUSED, EVIDENCE_DISPUTED, " l2_norm ",
     .message = "l2_norm has been refused",
     .cure = "if the compile fails, write it out with mul, reduce_sum and pow"},
    {"only-elementwise", EFFECT_REFUSED, EVIDENCE_DISPUTED, .test_function = is_purely_elementwise,
     .message = "the function has only elementwise ops, and may be refused when it is loaded",
     .cure = "if so, join it to a program with a convolution or matmul, or run it on the CPU"},
    {"new-dialect", EFFECT_REFUSED, EVIDENCE_DISPUTED, .test_function = has_new_dialect,
     .message = "program(1.3) with ios18 has partly failed on the M1 and M2",
     .cure = "for those, write program(1.0) and ios16; aneb then spells the scalars to suit"},

    {"long-sum", EFFECT_WRONG, EVIDENCE_CONFIRMED, " conv linear matmul ", has_long_sum,
     .message = "each result sums 32768 products or more, and a sum that reaches 32768 becomes "
                "infinity or zero",
     .cure = "scale a factor down first, and compare the devices with `aneb verify`"},
    {"tiny-factor", EFFECT_WRONG, EVIDENCE_SINGLE, " mul ", has_subnormal_factor,
     .message = "this multiplies by less than 6.1e-5, and products that small become zero",
     .cure = "scale later, or in two steps, so that values stay above 6.1e-5"},
    {"last-axis-slice", EFFECT_WRONG, EVIDENCE_SINGLE, " slice_by_index slice_by_size ",
     slices_last_axis,
     .message = "on the M1 and M2, a slice that starts inside the last axis turns values above "
                "4094 into infinity",
     .cure = "slice another axis, or scale the values down first"},
    {"long-softmax", EFFECT_WRONG, EVIDENCE_SINGLE, " softmax ", has_long_softmax,
     .message = "softmax over an axis this long is normalised tile by tile",
     .cure = "write it out with reduce_max, sub, exp, reduce_sum and real_div"},
    {"softplus", EFFECT_WRONG, EVIDENCE_SINGLE, " softplus ",
     .message = "softplus is wrong for values above about 10.4",
     .cure = "write it as relu(x) + softplus(-abs(x))"},
    {"weight-type", EFFECT_WRONG, EVIDENCE_SINGLE,
     " constexpr_affine_dequantize constexpr_blockwise_shift_scale ", has_unsigned_or_4_bit_weights,
     .message = "uint8 and int4 weights have given wrong results", .cure = "quantise to int8"},
    {"identity-output", EFFECT_WRONG, EVIDENCE_SINGLE, " identity ", .test_site = is_only_output,
     .message = "the only output comes from identity, which has given wrong results",
     .cure = "return the result of an op that computes something"},
    {"output-is-read", EFFECT_WRONG, EVIDENCE_SINGLE, .test_site = has_output_that_is_read,
     .message = "an output is also read by another op, which has given wrong results",
     .cure = "compare the devices with `aneb verify`; if they differ, compute the output twice"},

    {"attention-mask", EFFECT_HANDLED, EVIDENCE_CONFIRMED, " scaled_dot_product_attention ",
     has_mask, .message = "the ANE ignores the mask of this op",
     .cure = "none needed: aneb writes it as matmul, add, softmax, matmul",
     .before_rewrites = true},
    {"state", EFFECT_HANDLED, EVIDENCE_CONFIRMED, " read_state write_state coreml_update_state ",
     .message = "the ANE refuses state ops",
     .cure = "none needed: aneb makes each state an input and an output", .before_rewrites = true},
    {"fp32-port", EFFECT_HANDLED, EVIDENCE_SINGLE, .test_function = has_fp32_port,
     .message = "the M1 and M2 refuse fp32 inputs and outputs",
     .cure = "aneb converts them itself if casts are the only use of fp32; fp16 ports save that "
             "copy"},
    {"port-width", EFFECT_HANDLED, EVIDENCE_CONFIRMED, .test_function = has_unaligned_port,
     .message = "the rows of an input or output are no multiple of 64 bytes, so the ANE pads them",
     .cure = "aneb repacks them; to save that copy, make the last axis a multiple of 32, or give "
             "the surface the port's strides"},
};

const size_t constraint_count = sizeof constraints / sizeof *constraints;

bool constraint_names_hold(const char *names, const char *name) {
    for (const char *at = strstr(names, name); at; at = strstr(at + 1, name)) {
        if (at[-1] == ' ' && at[strlen(name)] == ' ')
            return true;
    }
    return false;
}

bool constraint_holds(const constraint *rule, const mil_operation *operation,
                      const constraint_site *site) {
    return !rule->test_function &&
           (!rule->operations || constraint_names_hold(rule->operations, operation->name)) &&
           (!rule->test || rule->test(operation)) &&
           (!rule->test_site || rule->test_site(operation, site));
}
