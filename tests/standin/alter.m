#include "tests/standin/classes.h"

#include <objc/runtime.h>
#include <stdlib.h>

#include "tests/standin/target.h"

/* GNU's runtime cannot take a method away, so this reaches into its record. */
typedef struct {
    SEL name;
    const char *types;
} method_record;

static void alter_list(Class owner, const controls *given) {
    unsigned count = 0;
    Method *methods = class_copyMethodList(owner, &count);
    for (unsigned i = 0; i < count; i++) {
        method_record *record = (method_record *)methods[i];
        const char *name = sel_getName(record->name);
        if (control_is(given, CONTROL_RETYPE, name))
            record->types = "d24@0:8d16";
        if (control_has(given, CONTROL_DROP, name) ||
            is_listed(target_machine(given)->missing_methods, name))
            record->name = sel_registerName("dropped");
    }
    free(methods);
}

void alter_methods(Class altered) {
    controls given;
    controls_read(NULL, &given);
    alter_list(altered, &given);
    alter_list(object_getClass((id)altered), &given);
}

/* GNUstep lacks this method of Apple's Foundation. */
@implementation NSData (Standin)
+ (id)dataWithContentsOfFile:(NSString *)path options:(NSUInteger)options error:(NSError **)error {
    return [self dataWithContentsOfFile:path];
}
@end
