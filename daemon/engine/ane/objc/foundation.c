#include "daemon/engine/ane/objc/foundation.h"

#include "daemon/os/files.h"
#include "daemon/os/log.h"

enum {
    READING_MAPPED_IF_SAFE = 1
};

static struct {
    object pool, string, number, url, data, error;
    object array, mutable_array, dictionary, mutable_dictionary;
} classes;

/* Those that every eval sends are looked up once. */
static selector new_selector;
static selector drain_selector;

static selector named(const char *name) {
    return runtime.register_selector(name);
}

bool foundation_open(error_info *error) {
    static const struct {
        const char *name;
        object *class;
    } wanted[] = {
        {"NSAutoreleasePool", &classes.pool},
        {"NSString", &classes.string},
        {"NSNumber", &classes.number},
        {"NSURL", &classes.url},
        {"NSData", &classes.data},
        {"NSError", &classes.error},
        {"NSArray", &classes.array},
        {"NSMutableArray", &classes.mutable_array},
        {"NSDictionary", &classes.dictionary},
        {"NSMutableDictionary", &classes.mutable_dictionary},
    };
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++) {
        *wanted[i].class = runtime.find_class(wanted[i].name);
        if (!*wanted[i].class)
            return FAIL(error, CODE_UNAVAILABLE, "Foundation has no class %s", wanted[i].name);
    }
    new_selector = named("new");
    drain_selector = named("drain");
    return true;
}

typedef struct {
    protected_work *work;
    void *context;
    error_info *error;
    bool succeeded;
} protected_call;

static void run_call(void *context) {
    protected_call *call = context;
    call->succeeded = call->work(call->context, call->error);
}

static void report_exception(void *exception, void *context) {
    protected_call *call = context;
    error_set(call->error, CODE_DEVICE,
              "Apple's framework raised an exception (%.600s); try again, and run `aneb doctor` if "
              "it recurs",
              exception ? ns_description(exception) : "of C++");
}

bool ns_protect(protected_work *work, void *context, error_info *error) {
    protected_call call = {work, context, error, false};
    object pool = SEND(gives_object, classes.pool, new_selector);
    runtime_guard(run_call, report_exception, &call);
    SEND(gives_nothing, pool, drain_selector);
    return call.succeeded;
}

static object ask(object receiver, const char *message) {
    return SEND(gives_object, receiver, named(message));
}

object ns_retain(object any) {
    return ask(any, "retain");
}

static bool release(void *any, error_info *error) {
    (void)error;
    SEND(gives_nothing, any, named("release"));
    return true;
}

void ns_release(object any) {
    error_info error;
    if (any && !ns_protect(release, any, &error))
        log_write(LOG_LEVEL_WARNING, "%s", error.message);
}

object ns_string(const char *text) {
    return SEND(gives_object_for_1, classes.string, named("stringWithUTF8String:"), text);
}

object ns_number(int64_t value) {
    typedef object (*prototype)(object, selector, long long);
    return SEND(prototype, classes.number, named("numberWithLongLong:"), value);
}

object ns_folder_url(const char *path) {
    typedef object (*prototype)(object, selector, object, bool);
    return SEND(prototype, classes.url, named("fileURLWithPath:isDirectory:"), ns_string(path),
                true);
}

object ns_mapped_file(const char *path) {
    typedef object (*prototype)(object, selector, object, unsigned long, object *);
    return SEND(prototype, classes.data, named("dataWithContentsOfFile:options:error:"),
                ns_string(path), READING_MAPPED_IF_SAFE, NULL);
}

object ns_array(void) {
    return ask(classes.mutable_array, "array");
}

void ns_append(object array, object item) {
    SEND(gives_nothing_for_1, array, named("addObject:"), item);
}

object ns_dictionary(void) {
    return ask(classes.mutable_dictionary, "dictionary");
}

void ns_set(object dictionary, const char *key, object value) {
    typedef void (*prototype)(object, selector, object, object);
    SEND(prototype, dictionary, named("setObject:forKey:"), value, ns_string(key));
}

static bool is_a(object any, object class) {
    return any && SEND(gives_bool_for_1, any, named("isKindOfClass:"), class);
}

const char *ns_text(object string) {
    typedef const char *(*prototype)(object, selector);
    const char *text =
        is_a(string, classes.string) ? SEND(prototype, string, named("UTF8String")) : NULL;
    return text ? text : "";
}

const char *ns_description(object any) {
    return ns_text(ask(any, "description"));
}

int64_t ns_integer(object number, int64_t otherwise) {
    typedef long long (*prototype)(object, selector);
    return is_a(number, classes.number) ? SEND(prototype, number, named("longLongValue"))
                                        : otherwise;
}

typedef unsigned long (*gives_size)(object, selector);

size_t ns_count(object array) {
    return is_a(array, classes.array) ? SEND(gives_size, array, named("count")) : 0;
}

object ns_item(object array, size_t index) {
    typedef object (*prototype)(object, selector, unsigned long);
    return index < ns_count(array) ? SEND(prototype, array, named("objectAtIndex:"), index) : NULL;
}

object ns_get(object dictionary, const char *key) {
    if (!is_a(dictionary, classes.dictionary))
        return NULL;
    return SEND(gives_object_for_1, dictionary, named("objectForKey:"), ns_string(key));
}

bool ns_save(object data, const char *path, error_info *error) {
    return file_write(path, ask(data, "bytes"), SEND(gives_size, data, named("length")), error);
}

bool ns_error_read(object any, ns_error_parts *out) {
    typedef long (*gives_long)(object, selector);
    if (!is_a(any, classes.error))
        return false;
    *out = (ns_error_parts){
        .domain = ns_text(ask(any, "domain")),
        .code = SEND(gives_long, any, named("code")),
        .text = ns_text(ask(any, "localizedDescription")),
        .underlying = ns_get(ask(any, "userInfo"), "NSUnderlyingError"),
    };
    return true;
}
