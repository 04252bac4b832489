/* The dictionary that a loaded model gives as its modelAttributes. */
#include "tests/standin/classes.h"

static NSNumber *number(uint64_t value) {
    return [NSNumber numberWithUnsignedLongLong:value];
}

static NSString *symbol_of(const port *described, size_t side) {
    NSString *name = [NSString stringWithUTF8String:described->name];
    return side == SIDE_OUTPUT ? [name stringByAppendingString:@"@output"] : name;
}

static NSString *type_of(tensor_dtype dtype) {
    NSString *name = [[NSString stringWithUTF8String:dtype_name(dtype)] capitalizedString];
    return [name stringByReplacingOccurrencesOfString:@"Uint" withString:@"UInt"];
}

static NSDictionary *live_entry(const port *described, size_t side) {
    NSString *sizes[PORT_AXES] = {@"Batches", @"Depth", @"Channels", @"Height", @"Width"};
    NSString *strides[PORT_AXES - 1] = {@"BatchStride", @"DepthStride", @"PlaneStride",
                                        @"RowStride"};
    NSMutableDictionary *entry = [NSMutableDictionary dictionary];
    [entry setObject:symbol_of(described, side) forKey:@"Name"];
    [entry setObject:symbol_of(described, side) forKey:@"Symbol"];
    [entry setObject:type_of(described->padded.dtype) forKey:@"Type"];
    if (described->is_scalar)
        return entry;
    [entry setObject:number(1) forKey:@"Interleave"];
    for (size_t axis = 0; axis < PORT_AXES; axis++)
        [entry setObject:number(described->padded.shape[axis]) forKey:sizes[axis]];
    for (size_t axis = 0; axis < PORT_AXES - 1; axis++)
        [entry setObject:number(described->padded.strides[axis]) forKey:strides[axis]];
    return entry;
}

/* The live list is in the text's order, and so never in the symbols'. */
static void add_side(const procedure *described, size_t side, NSMutableArray *symbols,
                     NSMutableDictionary *entry, NSMutableDictionary *status) {
    NSMutableArray *indices = [NSMutableArray array];
    NSMutableArray *live = [NSMutableArray array];
    for (size_t i = described->counts[side]; i-- > 0;) {
        const port *next = &described->ports[side][i];
        if (next->symbol == PORT_DROPPED)
            continue;
        [symbols addObject:symbol_of(next, side)];
        [indices addObject:number(next->symbol)];
        [live insertObject:live_entry(next, side) atIndex:0];
    }
    BOOL isInput = side == SIDE_INPUT;
    [entry
        setObject:indices
           forKey:isInput ? @"ANEFModelInputSymbolIndexArray" : @"ANEFModelOutputSymbolIndexArray"];
    [status setObject:live forKey:isInput ? @"LiveInputList" : @"LiveOutputList"];
}

NSDictionary *attributes_of(const procedure_list *list) {
    NSMutableArray *symbols[SIDE_COUNT] = {[NSMutableArray array], [NSMutableArray array]};
    NSMutableDictionary *numbers = [NSMutableDictionary dictionary];
    NSMutableArray *entries = [NSMutableArray array];
    NSMutableArray *statuses = [NSMutableArray array];
    for (size_t i = 0; i < list->count; i++) {
        NSString *name = [NSString stringWithUTF8String:list->procedures[i].name];
        NSMutableDictionary *entry =
            [NSMutableDictionary dictionaryWithObject:number(i) forKey:@"ANEFModelProcedureID"];
        NSMutableDictionary *status = [NSMutableDictionary dictionaryWithObject:name
                                                                         forKey:@"Name"];
        for (size_t side = 0; side < SIDE_COUNT; side++)
            add_side(&list->procedures[i], side, symbols[side], entry, status);
        [numbers setObject:number(i) forKey:name];
        [entries insertObject:entry atIndex:0];
        [statuses addObject:status];
    }
    NSMutableDictionary *description = [NSMutableDictionary dictionary];
    [description setObject:symbols[SIDE_INPUT] forKey:@"kANEFModelInputSymbolsArrayKey"];
    [description setObject:symbols[SIDE_OUTPUT] forKey:@"kANEFModelOutputSymbolsArrayKey"];
    [description setObject:numbers forKey:@"kANEFModelProcedureNameToIDMapKey"];
    [description setObject:entries forKey:@"ANEFModelProcedures"];
    return [NSDictionary dictionaryWithObjectsAndKeys:description, @"ANEFModelDescription",
                                                      statuses, @"NetworkStatusList", nil];
}
