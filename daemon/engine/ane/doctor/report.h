/* What `aneb doctor` learns about Apple's side. It runs `aneb-worker --report`, a process of its
 * own, so that a crash or a hang is a finding and not the end of the examination.
 *
 *   engine FOLDER      Checks the framework and runs the self-tests, with their files in FOLDER.
 *   in-memory FOLDER   The same by the in-memory route.
 *   lookup ID          Finds the caller's global IOSurface, which starts with its own ID.
 *   api                Lists the _ANE* classes: {"class", "methods"}.
 *   target             Prints only this machine's target, such as m3-macos15, if it has one.
 *   ops engine|in-memory FOLDER FIRST paced|unpaced [OP...]
 *                      Prints {"target", "chip", "os_build", "standin", "probes"}, the last being a
 *                      list of {"op", "form"}; then {"verdict", "note"} for each probe from number
 *                      FIRST. It stops after one with no answer and, if paced, after a refusal.
 *
 * Each finding is one line of JSON on standard output, written as soon as it is known:
 * {"check", "passed", "detail"}, and "verdict" for one that passed and is not "ok". The exit code
 * is 1 after a failed check. */
#pragma once

/* `arguments` are those after --report. Returns the exit code. */
int ane_report(int count, char **arguments);
