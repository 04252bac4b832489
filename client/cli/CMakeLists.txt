# What needs no daemon, apart so that the tests and the fuzzer can link it.
add_library(cli_support STATIC memory.c table.c terminal.c)
target_link_libraries(cli_support PUBLIC base system::jansson)

aneb_program(aneb command.c complete.c help.c main.c sibling.c sibling_${ANEB_OS}.c)
target_link_libraries(aneb PRIVATE cli_support proto)

# Commands for models.

# Commands for the daemon.

# Commands for the machine.
