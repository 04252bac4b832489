#include "client/cli/complete.h"

#include <stdio.h>
#include <string.h>

#include "client/cli/support/command.h"

typedef struct {
    const command *chosen;
    size_t operands;
    const command_option *awaiting; /* The option whose value comes next. */
} position;

static const command_option *find_in(const command_option *const *options, const char *word) {
    for (; *options; options++) {
        bool is_long = word[1] == '-' && strcmp(word + 2, (*options)->name) == 0;
        if (is_long || (word[1] && word[1] == (*options)->letter && !word[2]))
            break;
    }
    return *options;
}

static void advance(position *at, const char *word) {
    if (at->awaiting) {
        at->awaiting = NULL;
    } else if (word[0] == '-') {
        const command_option *option = find_in(common_options, word);
        if (!option && at->chosen)
            option = find_in(at->chosen->options, word);
        at->awaiting = option && option->value ? option : NULL;
    } else if (at->chosen) {
        at->operands++;
    } else {
        at->chosen = command_find(word);
    }
}

/* Offers those of a list such as "a|b|c" that start with `typed`. */
static void offer(const char *list, const char *typed) {
    while (*list) {
        size_t length = strcspn(list, "|");
        if (strlen(typed) <= length && strncmp(list, typed, strlen(typed)) == 0)
            printf("%.*s\n", (int)length, list);
        list += length + (list[length] == '|');
    }
}

static void offer_options(const command_option *const *options, const char *typed) {
    for (; *options; options++) {
        char word[64];
        snprintf(word, sizeof word, "--%s", (*options)->name);
        offer(word, typed);
    }
}

void complete(int count, char **words) {
    position at = {0};
    for (int i = 0; i < count - 1; i++)
        advance(&at, words[i]);
    const char *typed = count > 0 ? words[count - 1] : "";
    if (at.awaiting) {
        if (strchr(at.awaiting->value, '|'))
            offer(at.awaiting->value, typed);
    } else if (typed[0] == '-') {
        if (at.chosen)
            offer_options(at.chosen->options, typed);
        offer_options(common_options, typed);
    } else if (!at.chosen) {
        for (const command *const *row = commands; *row; row++)
            offer((*row)->name, typed);
    } else if (at.chosen->actions && at.operands == 0) {
        offer(at.chosen->actions, typed);
    }
}
