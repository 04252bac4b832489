/* What `aneb doctor` learns about Apple's side. It runs `aneb-worker --report`, a process of its
 * own, so that a crash or a hang is a finding and not the end of the examination.
 *
 *   engine FOLDER   Checks the framework and runs the self-test, with its files in FOLDER.
 *   surface         Makes an IOSurface, and has a second process run `lookup ID` on it.
 *   api             Lists the _ANE* classes and their methods.
 *
 * Each finding is one line of JSON on standard output, written as soon as it is known. */
#pragma once

/* `arguments` are those after --report. Returns the exit code. */
int ane_report(int count, char **arguments);
