/* The framework's classes, as far as they know of each other. Objective-C only. */
#pragma once

#import <Foundation/Foundation.h>

#include "tests/standin/driver.h"

/* Applies the controls `drop` and `retype` to a class. Each calls it from +load. */
void alter_methods(Class altered);

NSDictionary *attributes_of(const procedure_list *list);

@interface _ANEModel : NSObject {
    NSString *folder;
    NSString *key;
    BOOL isInMemory;
    BOOL wasCompiled;
    driver_program *program;
    NSDictionary *attributes;
}
/* Apple's has none of these. They let both routes share the work, whatever selector is dropped. */
- (id)initWithFolder:(NSString *)path key:(NSString *)name inMemory:(BOOL)inMemory;
- (BOOL)standinExists;
- (BOOL)standinCompile:(unsigned)qos error:(NSError **)error;
- (BOOL)standinLoad:(unsigned)qos error:(NSError **)error;
- (NSDictionary *)standinAttributes;
- (BOOL)standinEvaluate:(id)request qos:(unsigned)qos error:(NSError **)error;
- (BOOL)standinUnload;
- (void)standinPurge;
@end

@interface _ANERequest : NSObject {
  @public
    driver_request request;
    BOOL isValid;
    NSArray *surfaces;
}
@end
