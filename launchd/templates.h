/* The templates in this folder, as text. Each has fields written @NAME@. */
#pragma once

extern const char plist_template[];
extern const char socket_unit_template[];
extern const char service_unit_template[];
