/* IOSurfaces across processes, and the energy meter, on the stand-in. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/os/power.h"
#include "tests/unit/ane/rig.h"

START_TEST(rounds_sizes_up_to_whole_pages) {
    static const size_t sizes[][2] = {{0, 16384}, {1, 16384}, {16384, 16384}, {16385, 32768}};
    iosurface surface;
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        REQUIRE(iosurface_create(sizes[i][0], false, &surface, &rig_error));
        ck_assert_uint_eq(surface.bytes, sizes[i][1]);
        iosurface_release(&surface);
    }
    REQUIRE_FAILURE(iosurface_create(SIZE_MAX, false, &surface, &rig_error), CODE_NO_MEMORY, "");
}

/* Starts a process that makes a surface, writes 7 in it and waits to be killed. */
static pid_t start_owner(bool global, uint32_t *id) {
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    pid_t owner = fork();
    if (owner == 0) {
        iosurface surface;
        if (!iosurface_create(1, global, &surface, &rig_error))
            _exit(1);
        *(char *)surface.base = 7;
        if (write(ends[1], &surface.id, sizeof surface.id) > 0)
            pause();
        _exit(1);
    }
    close(ends[1]);
    ck_assert_int_eq(read(ends[0], id, sizeof *id), sizeof *id);
    close(ends[0]);
    return owner;
}

static void kill_owner(pid_t owner) {
    kill(owner, SIGKILL);
    waitpid(owner, NULL, 0);
}

START_TEST(a_global_surface_lives_while_anyone_holds_it) {
    uint32_t id;
    iosurface first;
    iosurface second;
    pid_t owner = start_owner(true, &id);
    REQUIRE(iosurface_lookup(id, &first, &rig_error));
    kill_owner(owner);
    REQUIRE(iosurface_lookup(id, &second, &rig_error));
    ck_assert_int_eq(*(char *)second.base, 7);
    iosurface_release(&first);
    iosurface_release(&second);
    REQUIRE_FAILURE(iosurface_lookup(id, &first, &rig_error), CODE_NOT_FOUND, "no global");
}

START_TEST(a_private_surface_cannot_be_found) {
    uint32_t id;
    iosurface surface;
    pid_t owner = start_owner(false, &id);
    REQUIRE_FAILURE(iosurface_lookup(id, &surface, &rig_error), CODE_NOT_FOUND, "IsGlobal");
    kill_owner(owner);
}

START_TEST(energy_is_summed_over_channels_and_units) {
    double joules;
    ck_assert(power_ane_joules(&joules));
    ck_assert_double_eq(joules, 0);
    rig_control("dispatch_us=3000");
    REQUIRE(rig_open(false));
    const variant *source =
        rig_variant("a", "func main<ios18>(T x) { T y = relu(x = x); } -> (y);");
    engine_program *program;
    rig_binding bound;
    REQUIRE(rig_load(source, &program));
    rig_bind(program, source, 0, &bound);
    REQUIRE(ane_engine.eval(bound.binding, &rig_error));
    rig_unbind(&bound);
    ane_engine.unload(program);
    ck_assert(power_ane_joules(&joules));
    ck_assert_double_eq_tol(joules, 2 * 0.003, 1e-9);
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, rig_set_up, rig_tear_down);
    tcase_add_test(tests, rounds_sizes_up_to_whole_pages);
    tcase_add_test(tests, a_global_surface_lives_while_anyone_holds_it);
    tcase_add_test(tests, a_private_surface_cannot_be_found);
    tcase_add_test(tests, energy_is_summed_over_channels_and_units);
}
