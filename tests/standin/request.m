/* _ANEIOSurfaceObject and _ANERequest. */
#include "tests/standin/classes.h"

#include "tests/standin/state.h"

enum {
    MAX_PROCEDURE = 128
};

@interface _ANEIOSurfaceObject : NSObject {
  @public
    IOSurfaceRef surface;
}
@end

@implementation _ANEIOSurfaceObject

+ (void)load {
    alter_methods(self);
}

+ (id)objectWithIOSurface:(IOSurfaceRef)given {
    _ANEIOSurfaceObject *wrapper = [[self new] autorelease];
    wrapper->surface = CFRetain(given);
    gauge_add(COUNT_LIVE_SURFACES, 1);
    return wrapper;
}

- (void)dealloc {
    gauge_add(COUNT_LIVE_SURFACES, -1);
    CFRelease(surface);
    [super dealloc];
}

@end

static BOOL read_side(NSArray *wrappers, NSArray *indices, size_t side, driver_request *out) {
    size_t count = [wrappers count];
    if (count < 1 || count > REQUEST_MAX_SURFACES || count != [indices count])
        return NO;
    out->counts[side] = count;
    for (size_t i = 0; i < count; i++) {
        out->surfaces[side][i] = ((_ANEIOSurfaceObject *)[wrappers objectAtIndex:i])->surface;
        out->symbols[side][i] = [[indices objectAtIndex:i] longValue];
        if (out->symbols[side][i] >= REQUEST_MAX_SURFACES)
            return NO;
    }
    return YES;
}

@implementation _ANERequest

+ (void)load {
    alter_methods(self);
}

/* One past the limits is made all the same, and then fails its evals without an error. */
+ (id)requestWithInputs:(NSArray *)inputs
           inputIndices:(NSArray *)inputIndices
                outputs:(NSArray *)outputs
          outputIndices:(NSArray *)outputIndices
          weightsBuffer:(id)weights
              perfStats:(id)statistics
         procedureIndex:(NSNumber *)procedureIndex {
    _ANERequest *made = [[self new] autorelease];
    made->surfaces = [[inputs arrayByAddingObjectsFromArray:outputs] retain];
    made->request.procedure = [procedureIndex unsignedLongValue];
    made->isValid = read_side(inputs, inputIndices, SIDE_INPUT, &made->request) &&
                    read_side(outputs, outputIndices, SIDE_OUTPUT, &made->request) &&
                    made->request.procedure <= MAX_PROCEDURE;
    counter_add(COUNT_REQUESTS, 1);
    gauge_add(COUNT_LIVE_REQUESTS, 1);
    return made;
}

- (void)dealloc {
    gauge_add(COUNT_LIVE_REQUESTS, -1);
    [surfaces release];
    [super dealloc];
}

@end
