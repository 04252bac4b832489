#include "daemon/import/rewrites/rewrites.h"

#include "daemon/import/passes/tidy.h"
#include "daemon/import/rewrites/recipes.h"

/* Each round makes what the last one wrote simpler, and no chain of them is this long. */
enum {
    MOST_ROUNDS = 10
};

typedef struct {
    const char *operations; /* For operation_among(). NULL: any. */
    recipe *apply;
    bool is_unconditional; /* It is worth doing even where no rule is against the op. */
} recipe_row;

/* These join an op with those before it, which the rest could leave in pieces. */
static const recipe_row first_recipes[] = {
    {" avg_pool conv max_pool ", absorb_pad, true},
    {" mul real_div ", rewrite_rms_norm, true},
    {" log ", rewrite_log_softmax, true},
    {0},
};

static const recipe_row recipes[] = {
    {" pad ", rewrite_pad, true},
    {" identity ", rewrite_identity, true},
    {" cast ", rewrite_cast, true},
    {" fill_like reshape_like ", rewrite_shaped_like},
    {" gru lstm rnn ", unroll_recurrent},
    {" gather ", rewrite_gather},
    {" reverse ", rewrite_reverse},
    {" cumsum ", rewrite_cumsum},
    {" expand_dims reshape reverse slice_by_index slice_by_size squeeze tile transpose ",
     rewrite_bool_move},
    {" slice_by_index slice_by_size ", rewrite_slice},
    {" split ", rewrite_split},
    {" crop ", rewrite_crop},
    {" slice_update ", rewrite_slice_update},
    {" scatter ", rewrite_scatter},
    {" select ", rewrite_select},
    {" logical_and logical_not logical_or logical_xor ", rewrite_logic},
    {" scaled_dot_product_attention ", rewrite_attention},
    {" softplus ", rewrite_softplus},
    {" softplus_parametric ", rewrite_parametric_softplus},
    {" pixel_unshuffle ", rewrite_pixel_unshuffle},
    {" avg_pool max_pool ", rewrite_global_pool},
    {" linear matmul ", rewrite_product},
    {" conv ", rewrite_convolution},
    {" conv_transpose ", rewrite_transposed_convolution},
    {" softmax ", rewrite_softmax},
    {NULL, tile_elementwise},
    {0},
};

typedef struct {
    const recipe_row *rows;
    const target *chip;
    rewrite_listener *listener;
    void *context;
    bool has_changed;
} rewriting;

static bool is_workable(const mil_type *type) {
    return type->kind == MIL_TENSOR && type->rank <= TARGET_MOST_RANK && mil_type_is_fixed(type) &&
           (type->dtype == MIL_FP16 || !mil_dtype_is_float(type->dtype));
}

static void check_operand(mil_variable *variable, void *is_fit) {
    *(bool *)is_fit &= is_workable(&variable->type) &&
                       (mil_type_count(&variable->type) > 0 || variable->type.dtype == MIL_INT32);
}

static bool may_rewrite(const rewriter *pass, const mil_operation *operation) {
    if (pass->block != &pass->builder.function->body || !operation->is_checked ||
        operation->block_count > 0 || mil_is_constant(operation->outputs[0]))
        return false;
    const mil_type *result = &operation->outputs[0]->type;
    bool is_fit = result->dtype == MIL_FP16 || result->dtype == MIL_BOOL;
    for (size_t i = 0; i < operation->output_count; i++)
        check_operand(operation->outputs[i], &is_fit);
    if (!mil_operation_is(operation, "cast"))
        mil_visit_reads(operation, check_operand, &is_fit);
    return is_fit;
}

static bool apply_recipes(rewriter *pass, mil_operation *operation, void *context) {
    rewriting *job = context;
    if (!may_rewrite(pass, operation))
        return rewrite_keep(pass, operation);
    const target_rule *objection = target_objection(job->chip, operation);
    for (const recipe_row *row = job->rows; row->apply; row++) {
        if ((!objection && !row->is_unconditional) ||
            (row->operations && !operation_among(operation, row->operations)))
            continue;
        mil_variable *result = row->apply(pass, operation, job->chip);
        if (!result)
            continue;
        rewrite_replace(pass, operation->outputs[operation->output_count - 1], result);
        if (objection)
            job->listener(operation, objection, job->context);
        job->has_changed = true;
        return true;
    }
    return rewrite_keep(pass, operation);
}

void rewrites_apply(mil_program *program, mil_function *function, const target *chip,
                    rewrite_listener *listener, void *context) {
    rewriting job = {first_recipes, chip, listener, context};
    rewrite_function(program, function, apply_recipes, &job, NULL);
    job.rows = recipes;
    for (int round = 0; round < MOST_ROUNDS && (round == 0 || job.has_changed); round++) {
        job.has_changed = false;
        tidy_dead_code(program, function);
        rewrite_function(program, function, apply_recipes, &job, NULL);
    }
    merge_repeats(program, function);
}
