/* _ANEModel, which does the work of both routes. */
#include "tests/standin/classes.h"

#include "tests/standin/state.h"

static NSError *error_with(const char *domain, long code, NSString *text, NSError *underlying) {
    NSDictionary *details =
        [NSDictionary dictionaryWithObjectsAndKeys:text, NSLocalizedDescriptionKey, underlying,
                                                   @"NSUnderlyingError", nil];
    return [NSError errorWithDomain:[NSString stringWithUTF8String:domain]
                               code:code
                           userInfo:details];
}

/* The compiler's reason lies in an underlying error. */
static BOOL report(const fault *cause, NSError **error) {
    if (cause->is_thrown)
        [NSException raise:NSInternalInconsistencyException
                    format:@"the stand-in was told to throw"];
    if (!cause->domain)
        return NO;
    *error =
        error_with(cause->domain, cause->code, [NSString stringWithUTF8String:cause->text], nil);
    if (strcmp(cause->domain, COMPILER_DOMAIN) == 0)
        *error =
            error_with(cause->domain, cause->code, @"_ANECompiler : ANECCompile() FAILED", *error);
    return NO;
}

static bool accepts_qos(unsigned qos, fault *out) {
    return qos != 0 || fault_set(out, ENGINE_DOMAIN, 2, "Real-time priority needs an entitlement");
}

/* Shows how many Objective-C objects of any class live. A leak makes that grow from load to load.
 */
static void count_objects(void) {
    controls given;
    controls_read(NULL, &given);
    if (!control_is(&given, CONTROL_COUNT_OBJECTS, "1"))
        return;
    GSDebugAllocationActive(YES);
    int64_t total = 0;
    Class *classes = GSDebugAllocationClassList();
    for (Class *next = classes; *next; next++)
        total += GSDebugAllocationCount(*next);
    NSZoneFree(NSDefaultMallocZone(), classes);
    counter_set(COUNT_OBJECTS, total);
}

@implementation _ANEModel

+ (void)load {
    alter_methods(self);
}

+ (id)modelAtURL:(NSURL *)url key:(NSString *)name {
    return [[[self alloc] initWithFolder:[url path] key:name inMemory:NO] autorelease];
}

- (id)initWithFolder:(NSString *)path key:(NSString *)name inMemory:(BOOL)inMemory {
    self = [super init];
    folder = [path copy];
    key = [name copy];
    isInMemory = inMemory;
    gauge_add(COUNT_LIVE_MODELS, 1);
    return self;
}

/* A model that was not unloaded keeps its slot. */
- (void)dealloc {
    gauge_add(COUNT_LIVE_MODELS, -1);
    [folder release];
    [key release];
    [attributes release];
    [super dealloc];
}

- (NSDictionary *)modelAttributes {
    return attributes;
}

- (NSDictionary *)standinAttributes {
    return attributes;
}

- (model_source)standinSource {
    return (model_source){[folder UTF8String], [key UTF8String], isInMemory};
}

- (BOOL)standinExists {
    model_source source = [self standinSource];
    controls given;
    controls_read(NULL, &given);
    return (wasCompiled || !control_is(&given, CONTROL_CACHE, "0")) && compiled_exists(&source);
}

- (BOOL)standinCompile:(unsigned)qos error:(NSError **)error {
    model_source source = [self standinSource];
    fault cause;
    wasCompiled = accepts_qos(qos, &cause) && compiled_create(&source, &cause);
    return wasCompiled || report(&cause, error);
}

- (BOOL)standinLoad:(unsigned)qos error:(NSError **)error {
    NSAssert(!program, @"a model was loaded twice");
    count_objects();
    model_source source = [self standinSource];
    fault cause;
    if (![self standinExists])
        return fault_set(&cause, ENGINE_DOMAIN, 16, "File not found") || report(&cause, error);
    program = accepts_qos(qos, &cause) ? driver_load(&source, &cause) : NULL;
    if (!program)
        return report(&cause, error);
    ASSIGN(attributes, attributes_of(&program->procedures));
    return YES;
}

- (BOOL)standinEvaluate:(id)request qos:(unsigned)qos error:(NSError **)error {
    _ANERequest *given = request;
    fault cause;
    if (!given->isValid)
        return NO;
    return (accepts_qos(qos, &cause) && driver_evaluate(program, &given->request, &cause)) ||
           report(&cause, error);
}

- (BOOL)standinUnload {
    NSAssert(program, @"a model was unloaded that was not loaded");
    driver_unload(program);
    program = NULL;
    return YES;
}

- (void)standinPurge {
    model_source source = [self standinSource];
    compiled_purge(&source);
}

@end
