/* aneb app: an operator's say over one app. */

#include "client/cli/support/observer.h"
#include "client/cli/support/scheduling.h"
#include "client/cli/support/terminal.h"

static void print_text(Aneb__AppAction action, const json_t *answer) {
    static const char *const verbs[] = {"Set", "Reset", "Kicked"};
    double sessions = member_number(answer, "sessions");
    printf("%s '%s': %.0f session%s %s.\n", verbs[action], escape(member_text(answer, "name")).text,
           sessions, plural(sessions),
           action == ANEB__APP_ACTION__APP_ACTION_KICK ? "ended" : "changed");
}

static int control_app(const command_line *line) {
    Aneb__AppCommand order = ANEB__APP_COMMAND__INIT;
    order.action = (Aneb__AppAction)line->action;
    order.name = (char *)line->operands[0];
    order.set_priority = option_text(line, &priority_option) != NULL;
    order.priority = (Aneb__Priority)option_choice(line, &priority_option);
    order.weight = (uint32_t)option_number(line, &weight_option, 0);
    bool is_set = order.action == ANEB__APP_ACTION__APP_ACTION_SET;
    if (is_set != (order.set_priority || order.weight))
        return report_usage(line, is_set ? "give --priority, --weight or both"
                                         : "only `set` takes --priority and --weight");
    Aneb__Request request = ANEB__REQUEST__INIT;
    request.body_case = ANEB__REQUEST__BODY_APP;
    request.app = &order;
    error_info error;
    bool may_start = order.action != ANEB__APP_ACTION__APP_ACTION_KICK;
    json_t *answer = observer_ask_once(may_start, &request, &error);
    if (!answer)
        return report_error(&error);
    if (line->json)
        print_json(json_incref(answer));
    else
        print_text(order.action, answer);
    json_decref(answer);
    return EXIT_DONE;
}

const command app_command = {
    .name = "app",
    .actions = "set|reset|kick", /* In the order of AppAction. */
    .operands = "NAME",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Override an app's priority and weight, or end its sessions",
    .details = "  set     Override what the app asks for, at once and across restarts\n"
               "  reset   Drop the overrides\n"
               "  kick    End its sessions; it may connect again\n",
    .options = {&priority_option, &weight_option},
    .run = control_app,
};
