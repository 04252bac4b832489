#include "client/cli/support/help.h"

enum {
    OPTION_COLUMN = 28
};

static void print_options(FILE *out, const command_option *const *options) {
    for (; *options; options++) {
        const command_option *option = *options;
        int used = option->letter ? fprintf(out, "  -%c, ", option->letter) : fprintf(out, "  ");
        used += fprintf(out, "--%s", option->name);
        if (option->value)
            used += fprintf(out, " %s", option->value);
        if (used + 2 > OPTION_COLUMN) {
            fputc('\n', out);
            used = 0;
        }
        fprintf(out, "%*s%s\n", OPTION_COLUMN - used, "", option->help);
    }
}

void help_overview(FILE *out) {
    fputs("Usage: aneb COMMAND [OPTION]...\n\n"
          "Runs and watches programs on Apple's Neural Engine, through the anebd broker.\n\n"
          "Commands:\n",
          out);
    for (const command *const *row = commands; *row; row++)
        fprintf(out, "  %-9s %s\n", (*row)->name, (*row)->summary);
    fputs("\nOptions of every command:\n", out);
    print_options(out, common_options);
    fputs("\nMODEL is a .mil file, a folder with model.mil (such as an .mlmodelc), an\n"
          ".mlpackage, or a cached program's id. `aneb COMMAND --help` tells more.\n"
          "Exit codes: 0 done, 1 the request failed, 2 wrong usage, 3 no daemon.\n",
          out);
}

void help_command(const command *about) {
    printf("Usage: aneb %s", about->name);
    if (about->actions)
        printf(" %s", about->actions);
    if (about->operands)
        printf(" %s", about->operands);
    printf(" [OPTION]...\n\n%s.\n", about->summary);
    if (about->details)
        printf("\n%s", about->details);
    printf("\nOptions:\n");
    print_options(stdout, about->options);
    print_options(stdout, common_options);
}
