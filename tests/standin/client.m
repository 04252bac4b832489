/* _ANEClient and _ANEDeviceInfo. */
#include "tests/standin/classes.h"

#include "tests/standin/target.h"

@interface _ANEClient : NSObject
@end

@implementation _ANEClient

+ (void)load {
    alter_methods(self);
}

+ (id)sharedConnection {
    static _ANEClient *shared;
    if (!shared)
        shared = [self new];
    return shared;
}

- (BOOL)compiledModelExistsFor:(_ANEModel *)model {
    return [model standinExists];
}

/* Without these two options, Apple looks for another kind of model. */
- (BOOL)compileModel:(_ANEModel *)model
             options:(NSDictionary *)options
                 qos:(unsigned)qos
               error:(NSError **)error {
    return [[options objectForKey:@"kANEFModelType"] isEqual:@"kANEFModelMIL"] &&
           [[options objectForKey:@"kANEFNetPlistFilenameKey"] isEqual:@"model.mil"] &&
           [model standinCompile:qos error:error];
}

- (BOOL)loadModel:(_ANEModel *)model
          options:(NSDictionary *)options
              qos:(unsigned)qos
            error:(NSError **)error {
    return options && [model standinLoad:qos error:error];
}

- (BOOL)evaluateWithModel:(_ANEModel *)model
                  options:(NSDictionary *)options
                  request:(_ANERequest *)request
                      qos:(unsigned)qos
                    error:(NSError **)error {
    return options && [model standinEvaluate:request qos:qos error:error];
}

- (BOOL)unloadModel:(_ANEModel *)model
            options:(NSDictionary *)options
                qos:(unsigned)qos
              error:(NSError **)error {
    return options && [model standinUnload];
}

- (void)purgeCompiledModel:(_ANEModel *)model {
    [model standinPurge];
}

@end

@interface _ANEDeviceInfo : NSObject
@end

@implementation _ANEDeviceInfo

+ (void)load {
    alter_methods(self);
}

+ (BOOL)hasANE {
    controls given;
    controls_read(NULL, &given);
    return !control_is(&given, CONTROL_HAS_ANE, "0");
}

+ (unsigned)numANECores {
    return 16;
}

+ (NSString *)aneArchitectureType {
    controls given;
    controls_read(NULL, &given);
    return [NSString stringWithUTF8String:target_machine(&given)->architecture];
}

+ (NSString *)buildVersion {
    controls given;
    controls_read(NULL, &given);
    const char *build = given.values[CONTROL_OS_BUILD];
    return [NSString stringWithUTF8String:build[0] ? build : target_machine(&given)->os_build];
}

@end
