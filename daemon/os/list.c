#include "daemon/os/list.h"

void list_append(list *items, list_link *link, void *item) {
    list_remove(link);
    *link = (list_link){.previous = items->last, .owner = items, .item = item};
    *(items->last ? &items->last->next : &items->first) = link;
    items->last = link;
    items->count++;
}

void list_remove(list_link *link) {
    list *items = link->owner;
    if (!items)
        return;
    *(link->previous ? &link->previous->next : &items->first) = link->next;
    *(link->next ? &link->next->previous : &items->last) = link->previous;
    items->count--;
    *link = (list_link){0};
}

void *list_take(list *items) {
    void *item = list_item(items->first);
    if (item)
        list_remove(items->first);
    return item;
}
