/* RMSNorm, as converters write it: x * rsqrt(mean(x * x) + epsilon). Language models have
 * activations of tens of thousands, whose squares overflow float16. The layer norm of x joined to
 * -x is the same thing, since their mean is 0, and it makes no tensor of squares. */
#include <math.h>

#include "daemon/import/rewrites/recipes.h"

static const mil_operation *made_by(const mil_variable *variable, const char *names) {
    const mil_operation *maker = variable ? variable->producer : NULL;
    return maker && maker->is_checked && operation_among(maker, names) ? maker : NULL;
}

/* NaN unless the operand is one constant number. */
static double scalar_of(const mil_operation *operation, const char *name) {
    bool is_one = mil_type_count(&mil_operand(operation, name)->type) == 1;
    return is_one ? operand_number(operation, name, 0, NAN) : NAN;
}

static bool is_square_of(const mil_variable *variable, const mil_variable *x) {
    const mil_operation *maker = made_by(variable, " mul pow square ");
    if (!maker || mil_operand(maker, "x") != x)
        return false;
    if (mil_operation_is(maker, "pow"))
        return scalar_of(maker, "y") == 2;
    return !mil_operand(maker, "y") || mil_operand(maker, "y") == x;
}

/* Whether it is the mean of x's squares along one axis, which is kept. */
static bool is_mean_square(const mil_variable *variable, const mil_variable *x, size_t *axis) {
    const mil_operation *mean = made_by(variable, " reduce_mean ");
    const mil_variable *axes = mean ? mil_operand(mean, "axes") : NULL;
    int64_t rank = (int64_t)x->type.rank;
    if (!axes || mil_type_count(&axes->type) != 1 || rank == 0 ||
        variable->type.rank != x->type.rank || !is_square_of(mil_operand(mean, "x"), x))
        return false;
    *axis = (size_t)((operand_integer(mean, "axes", 0) + rank) % rank);
    return true;
}

/* `root` is what x is multiplied or divided by. */
static mil_variable *emit_rms_norm(rewriter *pass, mil_variable *x, const mil_operation *root) {
    const mil_operation *sum = root ? made_by(mil_operand(root, "x"), " add ") : NULL;
    size_t axis;
    if (!sum || !is_mean_square(mil_operand(sum, "x"), x, &axis))
        return NULL;
    double epsilon = scalar_of(sum, "y") + operand_number(root, "epsilon", 0, 0);
    if (!(epsilon >= 0) || 2 * x->type.shape[axis] > TARGET_LONGEST_SIDE ||
        sum->outputs[0]->type.rank != x->type.rank)
        return NULL;
    piece_list halves = {0};
    pieces_add(pass, &halves, x);
    pieces_add(pass, &halves, emit_with_number(pass, "mul", x, -1));
    mil_variable *both = emit_concat(pass, &halves, axis);
    both = rewrite_emit(pass, "layer_norm", &both->type,
                        OPERANDS({"x", both},
                                 {"axes", constant_integers(pass, &(int64_t){(int64_t)axis}, 1)},
                                 {"epsilon", constant_number(pass, MIL_FP16, epsilon)}));
    return emit_slice(pass, both, axis, 0, x->type.shape[axis]);
}

mil_variable *rewrite_rms_norm(rewriter *pass, const mil_operation *operation, const target *chip) {
    mil_variable *x = mil_operand(operation, "x");
    mil_variable *y = mil_operand(operation, "y");
    if (mil_operation_is(operation, "real_div"))
        return emit_rms_norm(pass, x, made_by(y, " sqrt "));
    mil_variable *result = emit_rms_norm(pass, x, made_by(y, " rsqrt "));
    return result ? result : emit_rms_norm(pass, y, made_by(x, " rsqrt "));
}
