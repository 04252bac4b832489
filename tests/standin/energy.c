/* IOReport: an engine that draws 2 W while it is busy, on two channels with different units. */
#include <string.h>

#include "tests/standin/cf.h"
#include "tests/standin/state.h"

/* A channel is named by its text, and holds its unit. */
static void add_channel(cf_value *list, const char *name, const char *unit, int64_t value) {
    cf_value *channel = cf_new(name, value);
    cf_put(channel, "name", cf_new(name, 0));
    cf_put(channel, "unit", cf_new(unit, 0));
    cf_put(list, "", channel);
}

static cf_value *make_sample(int64_t busy_nanoseconds) {
    cf_value *list = cf_new("", 0);
    add_channel(list, "CPU Energy", "mJ", busy_nanoseconds);
    add_channel(list, "ANE0", "nJ", busy_nanoseconds);
    add_channel(list, "ANE0_1", "uJ", busy_nanoseconds / 1000);
    cf_value *sample = cf_new("", busy_nanoseconds);
    cf_put(sample, "IOReportChannels", list);
    return sample;
}

EXPORTED cf_value *IOReportCopyChannelsInGroup(cf_value *group, cf_value *subgroup, uint64_t first,
                                               uint64_t second, uint64_t third) {
    return strcmp(group->text, "Energy Model") == 0 ? make_sample(0) : NULL;
}

EXPORTED cf_value *IOReportCreateSubscription(void *unused, cf_value *channels,
                                              cf_value **subscribed, uint64_t id, void *options) {
    *subscribed = CFRetain(channels);
    return cf_new("", 0);
}

EXPORTED cf_value *IOReportCreateSamples(cf_value *subscription, cf_value *channels,
                                         void *options) {
    return make_sample(counter_add(COUNT_BUSY_NANOSECONDS, 0));
}

EXPORTED cf_value *IOReportCreateSamplesDelta(cf_value *earlier, cf_value *later, void *options) {
    return make_sample(later->number - earlier->number);
}

EXPORTED cf_value *IOReportChannelGetChannelName(cf_value *channel) {
    return cf_get(channel, "name");
}

EXPORTED cf_value *IOReportChannelGetUnitLabel(cf_value *channel) {
    return cf_get(channel, "unit");
}

EXPORTED int64_t IOReportSimpleGetIntegerValue(cf_value *channel, int32_t index) {
    return channel->number;
}
