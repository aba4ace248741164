/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "conf_lookup.h"

#include <stdlib.h>

#include "session.h"
#include "util/alloc.h"
#include "util/text.h"

struct lookup {
    struct pc_cluster *cluster;
    struct pc_instance_types *types;
    const char *region; /* being asked */
    struct session session;
    const char **names; /* what the next call asks about */
    size_t name_count;
};

static bool is_here(const struct lookup *lookup, const struct pc_resource *resource)
{
    return pc_equal(region_of(lookup->cluster, resource->queue), lookup->region);
}

static void ask_about(struct lookup *lookup, const char *name)
{
    for (size_t i = 0; i < lookup->name_count; i++) {
        if (pc_equal(lookup->names[i], name))
            return;
    }
    *PC_APPEND(lookup->names, lookup->name_count) = name;
}

static int finish_call(struct lookup *lookup)
{
    int rc = await_answer(&lookup->session);

    free(lookup->names);
    lookup->names = NULL;
    lookup->name_count = 0;
    return rc;
}

void adopt_instance_type(struct pc_cluster *cluster, struct pc_resource *resource, const char *type)
{
    struct pc_strings *types = &resource->instance_types;

    types->items = pc_arena_calloc(&cluster->arena, 1, sizeof(*types->items));
    types->items[types->count++] = pc_arena_copy(&cluster->arena, type);
}

static void adopt_type(struct pc_cluster *cluster, const struct pc_ec2_reservation *reservation)
{
    for (size_t i = 0; i < cluster->resource_count; i++) {
        struct pc_resource *resource = &cluster->resources[i];
        if (resource->instance_types.count == 0 &&
            pc_equal(resource->reservation_id, reservation->id))
            adopt_instance_type(cluster, resource, reservation->instance_type);
    }
}

static void on_reservations(void *arg, const struct pcloud_error *err,
                            const struct pc_ec2_reservation *reservations, size_t count)
{
    struct lookup *lookup = arg;

    note_answer(&lookup->session, err);
    for (size_t i = 0; i < count; i++)
        adopt_type(lookup->cluster, &reservations[i]);
}

static void on_types(void *arg, const struct pcloud_error *err,
                     const struct pc_instance_type *types, size_t count)
{
    struct lookup *lookup = arg;

    note_answer(&lookup->session, err);
    for (size_t i = 0; i < count; i++)
        *PC_APPEND(lookup->types->items, lookup->types->count) = types[i];
}

static int describe_reservations(struct lookup *lookup)
{
    for (size_t i = 0; i < lookup->cluster->resource_count; i++) {
        const struct pc_resource *resource = &lookup->cluster->resources[i];
        if (resource->instance_types.count == 0 && is_here(lookup, resource))
            ask_about(lookup, resource->reservation_id);
    }
    if (lookup->name_count == 0)
        return 0;
    pc_must_succeed(pc_ec2_describe_reservations(lookup->session.aws, lookup->names,
                                                 lookup->name_count, on_reservations, lookup));
    return finish_call(lookup);
}

static int describe_types(struct lookup *lookup)
{
    for (size_t i = 0; i < lookup->cluster->resource_count; i++) {
        const struct pc_resource *resource = &lookup->cluster->resources[i];
        const struct pc_strings *types = &resource->instance_types;
        for (size_t j = 0; j < types->count && is_here(lookup, resource); j++)
            ask_about(lookup, types->items[j]);
    }
    if (lookup->name_count == 0)
        return 0;
    pc_must_succeed(pc_ec2_describe_instance_types(lookup->session.aws, lookup->names,
                                                   lookup->name_count, on_types, lookup));
    return finish_call(lookup);
}

/* A region knows only the types that it offers. */
int look_up_instance_types(struct pc_cluster *cluster, struct pc_instance_types *types,
                           struct pcloud_error *err)
{
    struct lookup lookup = { .cluster = cluster, .types = types };
    int rc = 0;

    for (size_t i = 0; i < cluster->queue_count && rc == 0; i++) {
        if (!opens_region(cluster, i))
            continue;
        lookup.region = region_of(cluster, &cluster->queues[i]);
        if (open_session(&lookup.session, cluster, lookup.region) < 0 ||
            describe_reservations(&lookup) < 0 || describe_types(&lookup) < 0) {
            *err = lookup.session.err;
            rc = -1;
        }
        close_session(&lookup.session);
    }
    return rc;
}
