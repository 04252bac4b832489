#include "daemon/os/power.h"

#include <stdint.h>
#include <string.h>

#include "daemon/os/log.h"
#include "proto/system/core_foundation.h"

#define ENERGY_GROUP "Energy Model"
#define CHANNEL_PREFIX "ANE"

enum {
    LABEL_SIZE = 64
};

static core_foundation cf;

static struct {
    cf_object (*channels_in_group)(cf_object group, cf_object subgroup, uint64_t, uint64_t,
                                   uint64_t);
    void *(*subscribe)(void *, void *channels, void **subscribed, uint64_t, cf_object);
    cf_object (*sample)(void *subscription, void *channels, cf_object);
    cf_object (*delta)(cf_object earlier, cf_object later, cf_object);
    cf_object (*channel_name)(cf_object channel);
    cf_object (*channel_unit)(cf_object channel);
    int64_t (*channel_value)(cf_object channel, int32_t index);
} api;

static const framework_symbol symbols[] = {
    {"IOReportCopyChannelsInGroup", &api.channels_in_group},
    {"IOReportCreateSubscription", &api.subscribe},
    {"IOReportCreateSamples", &api.sample},
    {"IOReportCreateSamplesDelta", &api.delta},
    {"IOReportChannelGetChannelName", &api.channel_name},
    {"IOReportChannelGetUnitLabel", &api.channel_unit},
    {"IOReportSimpleGetIntegerValue", &api.channel_value},
    {0},
};

/* Kept for the life of the process. */
static struct {
    bool was_tried;
    void *channels;
    void *subscribed;
    void *subscription;
    cf_object list_key;
    cf_object first_sample;
} meter;

static void open_meter(void) {
    error_info error;
    if (!framework_open(FRAMEWORK_IOREPORT, symbols, &error) ||
        !core_foundation_open(FRAMEWORK_IOREPORT, &cf, &error)) {
        log_write(LOG_LEVEL_DEBUG, "no power figures: %s", error.message);
        return;
    }
    cf_object group = cf.string(NULL, ENERGY_GROUP, CF_ENCODING_UTF8);
    meter.list_key = cf.string(NULL, "IOReportChannels", CF_ENCODING_UTF8);
    if (!group || !meter.list_key)
        return;
    cf_object channels = api.channels_in_group(group, NULL, 0, 0, 0);
    cf.release(group);
    if (!channels)
        return;
    meter.channels = cf.dictionary_copy(NULL, 0, channels);
    cf.release(channels);
    if (meter.channels)
        meter.subscription = api.subscribe(NULL, meter.channels, &meter.subscribed, 0, NULL);
    if (meter.subscription)
        meter.first_sample = api.sample(meter.subscription, meter.channels, NULL);
}

static bool starts_with(cf_object string, const char *prefix) {
    char text[LABEL_SIZE];
    return string && cf.string_get(string, text, sizeof text, CF_ENCODING_UTF8) &&
           strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Zero for a unit that is not one of energy. */
static double joules_per_unit(cf_object unit) {
    if (starts_with(unit, "mJ"))
        return 1e-3;
    if (starts_with(unit, "uJ"))
        return 1e-6;
    return starts_with(unit, "nJ") ? 1e-9 : 0;
}

/* Larger chips have several channels. */
static bool add_channels(cf_object delta, double *joules) {
    cf_object channels = cf.dictionary_get(delta, meter.list_key);
    long count = channels ? cf.array_count(channels) : 0;
    bool found = false;
    *joules = 0;
    for (long i = 0; i < count; i++) {
        cf_object channel = cf.array_get(channels, i);
        double scale = joules_per_unit(api.channel_unit(channel));
        if (scale > 0 && starts_with(api.channel_name(channel), CHANNEL_PREFIX)) {
            *joules += scale * (double)api.channel_value(channel, 0);
            found = true;
        }
    }
    return found;
}

bool power_ane_joules(double *joules) {
    if (!meter.was_tried)
        open_meter();
    meter.was_tried = true;
    cf_object sample =
        meter.first_sample ? api.sample(meter.subscription, meter.channels, NULL) : NULL;
    if (!sample)
        return false;
    cf_object delta = api.delta(meter.first_sample, sample, NULL);
    cf.release(sample);
    if (!delta)
        return false;
    bool found = add_channels(delta, joules);
    cf.release(delta);
    return found;
}
