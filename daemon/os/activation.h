/* Socket activation: a service manager listens for us, and starts us when a client connects. */
#pragma once

/* The listening descriptor from launchd or systemd, set to close on exec; or -1 if the process was
 * started in another way. Call it once, before any thread or child. The socket's file belongs to
 * the service manager: never unlink it. */
int activation_socket(void);
