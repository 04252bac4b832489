#include "client/cli/support/scheduling.h"

const command_option priority_option = {
    .name = "priority", .value = "default|interactive|background", .help = "The app's class"};
const command_option weight_option = {.name = "weight",
                                      .value = "N",
                                      .help = "Its share within the class, from 1 to 1000",
                                      .least = 1,
                                      .most = 1000,
                                      .whole = true};
