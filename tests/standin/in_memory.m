/* _ANEInMemoryModel and its descriptor. As with Apple's, the caller must put the files in place. */
#include "tests/standin/classes.h"

#include "tests/standin/state.h"

@interface _ANEInMemoryModelDescriptor : NSObject {
  @public
    NSString *identifier;
}
@end

@implementation _ANEInMemoryModelDescriptor

+ (void)load {
    alter_methods(self);
}

+ (id)modelWithMILText:(NSData *)text weights:(NSDictionary *)weights optionsPlist:(id)options {
    if (![text isKindOfClass:[NSData class]] || !weights)
        return nil;
    unsigned long long weightsHash = 0;
    for (NSString *path in weights) {
        NSData *data = [[weights objectForKey:path] objectForKey:@"data"];
        if (![path hasPrefix:@"@model_path/"] || !data)
            return nil;
        weightsHash += fnv_hash([path hash], [data bytes], [data length]);
    }
    unsigned long long textHash = fnv_hash(0, [text bytes], [text length]);
    _ANEInMemoryModelDescriptor *made = [[self new] autorelease];
    made->identifier =
        [[NSString alloc] initWithFormat:@"%016llX_%016llX_0", textHash, weightsHash];
    return made;
}

- (void)dealloc {
    [identifier release];
    [super dealloc];
}

@end

@interface _ANEInMemoryModel : NSObject {
    NSString *folder;
    _ANEModel *model;
}
@end

@implementation _ANEInMemoryModel

+ (void)load {
    alter_methods(self);
}

+ (id)inMemoryModelWithDescriptor:(_ANEInMemoryModelDescriptor *)descriptor {
    path_buffer path;
    NSString *temporary = [NSString stringWithUTF8String:state_path(path, "temporary")];
    _ANEInMemoryModel *made = [[self new] autorelease];
    made->folder = [[temporary stringByAppendingPathComponent:descriptor->identifier] retain];
    made->model = [[_ANEModel alloc] initWithFolder:made->folder
                                                key:descriptor->identifier
                                           inMemory:YES];
    counter_add(COUNT_IN_MEMORY_MODELS, 1);
    return made;
}

- (void)dealloc {
    [folder release];
    [model release];
    [super dealloc];
}

- (NSString *)localModelPath {
    return folder;
}

- (BOOL)compiledModelExists {
    return [model standinExists];
}

- (BOOL)compileWithQoS:(unsigned)qos options:(NSDictionary *)options error:(NSError **)error {
    return options && [model standinCompile:qos error:error];
}

- (BOOL)loadWithQoS:(unsigned)qos options:(NSDictionary *)options error:(NSError **)error {
    return options && [model standinLoad:qos error:error];
}

- (NSDictionary *)modelAttributes {
    return [model standinAttributes];
}

- (BOOL)evaluateWithQoS:(unsigned)qos
                options:(NSDictionary *)options
                request:(_ANERequest *)request
                  error:(NSError **)error {
    return options && [model standinEvaluate:request qos:qos error:error];
}

- (BOOL)unloadWithQoS:(unsigned)qos error:(NSError **)error {
    return [model standinUnload];
}

- (void)purgeCompiledModel {
    [model standinPurge];
}

@end
