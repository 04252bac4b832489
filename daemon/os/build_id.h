/* Tells the programs of one build from those of another. */
#pragma once

/* A hash of the daemon's sources. */
extern const char build_id[];

/* The exit status of a child whose --build-id is not its own: aneb was upgraded on disk. */
enum {
    EXIT_OTHER_BUILD = 78
};
