#include "daemon/engine/ane/objc/runtime.h"

#include "proto/system/framework.h"

runtime_functions runtime;

bool runtime_open(error_info *error) {
    static const framework_symbol symbols[] = {
        {"objc_getClass", &runtime.find_class},
        {"sel_registerName", &runtime.register_selector},
        {"class_getInstanceMethod", &runtime.instance_method},
        {"class_getClassMethod", &runtime.class_method},
        {"method_getTypeEncoding", &runtime.method_encoding},
        {"objc_getClassList", &runtime.list_classes},
        {"class_getName", &runtime.class_name},
        {"objc_getMetaClass", &runtime.find_metaclass},
        {"class_copyMethodList", &runtime.copy_methods},
        {"method_getName", &runtime.method_selector},
        {"sel_getName", &runtime.selector_name},
        {0},
    };
    return framework_open(FRAMEWORK_NEURAL_ENGINE, symbols, error) && runtime_open_platform(error);
}
