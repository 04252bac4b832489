/* Doubly linked lists whose links live inside their items. Zeroed lists and links are ready. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct list_link {
    struct list_link *next;
    struct list_link *previous;
    struct list *owner; /* NULL while in no list. */
    void *item;
} list_link;

typedef struct list {
    list_link *first;
    list_link *last;
    size_t count;
} list;

/* Moves `item`, whose link this is, to the end of the list, out of any that it was in. */
void list_append(list *items, list_link *link, void *item);

/* Does nothing to a link that is in no list. */
void list_remove(list_link *link);

/* Removes the first item and returns it, or NULL. */
void *list_take(list *items);

static inline void *list_item(const list_link *link) {
    return link ? link->item : NULL;
}

/* Loops over items of `type` whose link is `member`. The body may remove or free the current item,
 * but no other. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and names. */
#define FOR_EACH(type, name, items, member)                                                        \
    for (type *name = list_item((items)->first), *name##_next;                                     \
         name && (name##_next = list_item(name->member.next), true); name = name##_next)
/* NOLINTEND(bugprone-macro-parentheses) */
