/* Each test runs in an empty folder of its own. */
#pragma once

void folder_enter(void);
void folder_leave(void);

/* Also makes the folders on the way. */
void folder_write(const char *path, const char *text);
