/* The main thread: carries out the broker's commands. It never waits for the engine, so the broker
 * takes its silence for a dead process. */
#pragma once

/* Ends the process when the broker goes. */
_Noreturn void control_run(void);
