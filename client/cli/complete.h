/* Shell completion, from the command table. The scripts in completions/ only call this. */
#pragma once

/* The hidden first argument that asks for it. The words so far follow; the last may be empty. */
#define COMPLETE_WORD "__complete"

/* Prints the candidates for the last word, one a line. None means that it is a file name. */
void complete(int count, char **words);
