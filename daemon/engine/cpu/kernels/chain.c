#include "daemon/engine/cpu/kernels/chain.h"

size_t chain_scratch_bytes(const cpu_chain *chain) {
    return (chain->input_count + chain->link_count) * CHAIN_BLOCK * sizeof(cpu_word);
}

static bool is_one_word(const cpu_view *view) {
    return view->shape.rank == 1 && view->strides[0] == 0;
}

static void read_inputs(const kernel_call *call, size_t block, size_t count, const void **slots) {
    const cpu_chain *chain = call->parameters;
    size_t start = block * CHAIN_BLOCK;
    for (size_t i = 0; i < chain->input_count; i++) {
        const chain_input *input = &chain->inputs[i];
        cpu_word *buffer = (cpu_word *)call->scratch + i * CHAIN_BLOCK;
        if (!input->view)
            slots[i] = (const char *)call->inputs[i] + start * input->element_size;
        else if (block == call->first || !is_one_word(input->view))
            slots[i] = view_read(input->view, call->inputs[i], start, count, buffer);
    }
}

void chain_run(const kernel_call *call) {
    const cpu_chain *chain = call->parameters;
    const void *slots[CHAIN_MAX_INPUTS + CHAIN_MAX_LINKS];
    for (size_t block = call->first; block < call->end; block++) {
        size_t start = block * CHAIN_BLOCK;
        size_t count = smaller(CHAIN_BLOCK, chain->count - start);
        read_inputs(call, block, count, slots);
        for (size_t i = 0; i < chain->link_count; i++) {
            const chain_link *link = &chain->links[i];
            size_t slot = chain->input_count + i;
            void *out = (cpu_word *)call->scratch + slot * CHAIN_BLOCK;
            if (i + 1 == chain->link_count)
                out = (char *)call->outputs[0] + start * chain->element_size;
            const void *in[MAP_MAX_INPUTS] = {slots[link->operands[0]], slots[link->operands[1]],
                                              slots[link->operands[2]]};
            link->map(count, out, in);
            slots[slot] = out;
        }
    }
}
