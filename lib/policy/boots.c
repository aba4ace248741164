/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How boots end, and protected mode: a compute resource whose instances keep failing to boot is
 * paused, and tries one node at growing intervals.
 */
#include "policy/pass.h"
#include "util/text.h"

#define LONGEST_PROBE_INTERVAL (6 * PC_HOUR)
/* When a thousand fail alike, a few consoles tell the story. */
#define CONSOLES_PER_STREAK 10

void pc_end_probe(struct pc_world *world, struct pc_group *group, pc_ms now)
{
    pc_ms delay = pc_backoff(world->cluster->timeouts.capacity_backoff, ++group->probes,
                             LONGEST_PROBE_INTERVAL);

    group->probe = NULL;
    group->probe_at = now + delay;
    group->dirty = true;
    pc_add_event(world, now, PC_INFO, NULL, NULL, "%s will try one node in %lld s", group->name,
                 (long long)(delay / PC_SECOND));
}

void pc_reopen_group(struct pc_world *world, struct pc_group *group, pc_ms now)
{
    if (!group->boot_failures && !group->paused)
        return;
    if (group->paused)
        pc_add_event(world, now, PC_INFO, NULL, NULL, "%s is open again", group->name);
    group->boot_failures = 0;
    group->probes = 0;
    group->paused = false;
    group->probe = NULL;
    group->dirty = true;
}

static void count_failure(struct pc_pass *pass, struct pc_instance *instance, const char *why)
{
    struct pc_world *world = pass->world;
    const struct pc_healing *healing = &world->cluster->healing;
    struct pc_group *group = instance->node->group;
    bool was_probe = group->probe == instance->node;

    instance->boot = PC_BOOT_FAILED;
    instance->dirty = group->dirty = true;
    group->boot_failures++;
    PC_COPY(group->last_boot_failure, why);
    instance->wants_console =
        !instance->console_asked && (was_probe || group->boot_failures <= CONSOLES_PER_STREAK);
    pc_add_event(world, pass->now, PC_ERROR, instance->node, instance, "failed to boot: %s", why);
    if (group->boot_failures == 1 && healing->keep_failed && instance->state == PC_CLOUD_LIVE &&
        !pc_is_held(instance, pass->now))
        pc_order_hold(world, instance->node, pass->now + healing->keep_failed, pass->now);

    if (!group->paused && healing->bootstrap_failures &&
        group->boot_failures >= healing->bootstrap_failures) {
        group->paused = true;
        pc_add_event(world, pass->now, PC_ERROR, NULL, NULL, "%s is paused after %u failed boots",
                     group->name, group->boot_failures);
        pc_end_probe(world, group, pass->now);
    } else if (was_probe) {
        pc_end_probe(world, group, pass->now);
    }
}

/* EC2 taking an instance back says nothing of the image. */
static bool was_reclaimed(const struct pc_instance *instance)
{
    return pc_starts_with(instance->state_reason, "Server.") ||
           pc_equal(instance->state_reason, "Client.UserInitiatedShutdown");
}

void pc_observe_last_words(struct pc_world *world, const char *id, const char *console)
{
    const struct pc_instance *instance = pc_find_instance(world, id);
    const char *words = NULL;
    char reason[PC_REASON_SIZE];

    for (const char *found = console; (found = strstr(found, PC_CONSOLE_BOOT_FAILED)); found++)
        words = found + strlen(PC_CONSOLE_BOOT_FAILED);
    if (!words || !instance || instance->role != PC_BOUND || instance->boot != PC_BOOTING)
        return;
    pc_write_reason(reason, PC_REASON_BOOT_FAILED "%.*s", (int)strcspn(words, "\r\n"), words);
    pc_set_text(&instance->node->failure, reason);
}

/* An agent that cannot tell Slurm of a failure powers off, and its console says why. */
static void review_loss(struct pc_pass *pass, struct pc_instance *instance)
{
    char why[PC_TEXT_SIZE];

    if (pc_equal(instance->state_reason, "Client.InstanceInitiatedShutdown") &&
        (!instance->console_asked || instance->wants_console)) {
        instance->wants_console = true;
        return;
    }
    if (!pc_read_boot_failure(instance->node->failure, why, sizeof(why)))
        pc_describe_loss(instance, why);
    count_failure(pass, instance, why);
}

static void review_boot(struct pc_pass *pass, struct pc_instance *instance)
{
    struct pc_node *node = instance->node;
    char why[PC_TEXT_SIZE];

    if (pc_has(node, PC_NODE_INVALID) && !*node->reason) {
        /* Some releases give the reason only at a later registration. */
        PC_COPY(why, node->group->boot_failures
                         ? node->group->last_boot_failure
                         : "it has less than slurm.conf declares: see slurmctld's log");
        count_failure(pass, instance, why);
    } else if (pc_has(node, PC_NODE_INVALID)) {
        PC_FORMAT(why, "%.160s%s", node->reason,
                  strstr(node->reason, "RealMemory")
                      ? "; set SchedulableMemory to no more than the MiB reported"
                      : "");
        count_failure(pass, instance, why);
    } else if (pc_has(node, PC_NODE_DOWN) && node->power == PC_POWER_STARTING &&
               pc_read_boot_failure(node->reason, why, sizeof(why))) {
        count_failure(pass, instance, why);
    } else if (node->power == PC_POWER_OFF && pc_has(node, PC_NODE_DOWN) &&
               pc_reason_kind(node->reason) == PC_REASON_SLURMS) {
        /* One that had to wait for capacity may have come too late, or never had a name. */
        if (!instance->awaited_job &&
            pass->now - instance->role_since >= pass->timeouts->bootstrap / 2)
            count_failure(pass, instance, "slurmd did not register within ResumeTimeout");
    } else if (pc_is_lost(instance, pass->timeouts, pass->now)) {
        if (node->power == PC_POWER_STARTING && !was_reclaimed(instance) &&
            !pc_block_is_shut(node->group, pass->now))
            review_loss(pass, instance);
    } else if (node->power == PC_POWER_ON && pc_is_published(node) &&
               !pc_has(node, PC_NODE_SILENT) &&
               (pc_has(node, PC_NODE_BUSY) || !pc_has(node, PC_NODE_POWER_DOWN_ASKED))) {
        instance->boot = PC_BOOTED;
        instance->dirty = true;
        pc_add_event(pass->world, pass->now, PC_INFO, node, instance, "is up");
        pc_reopen_group(pass->world, node->group, pass->now);
    }
}

static bool can_probe(const struct pc_node *node)
{
    return pc_has(node, PC_NODE_DOWN) &&
           (!*node->reason || pc_starts_with(node->reason, PC_REASON_PAUSED)) && !node->inactive &&
           !pc_has(node, PC_NODE_POWER_DOWN_ASKED) &&
           (node->power == PC_POWER_OFF || node->power == PC_POWER_STARTING);
}

static void review_probe(struct pc_pass *pass, struct pc_group *group)
{
    if (group->probe) {
        if (!pc_bound(group->probe) && !can_probe(group->probe))
            pc_end_probe(pass->world, group, pass->now);
        return;
    }
    if (!pc_is_due_for_look(pass, group->probe_at) || pc_block_is_shut(group, pass->now))
        return;
    for (unsigned i = 0; i < group->resource->max_count && !group->probe; i++) {
        struct pc_node *node = &group->nodes[i];
        if (node->power == PC_POWER_OFF && !node->instance && can_probe(node)) {
            group->probe = node;
            group->dirty = true;
            pc_add_event(pass->world, pass->now, PC_INFO, node, NULL, "probing %s", group->name);
        }
    }
}

void pc_review_boots(struct pc_pass *pass)
{
    struct pc_world *world = pass->world;

    for (size_t i = 0; i < world->instance_count; i++) {
        struct pc_instance *instance = world->instances[i];
        if (instance->role == PC_BOUND && instance->boot == PC_BOOTING)
            review_boot(pass, instance);
    }
    for (size_t i = 0; i < world->cluster->resource_count; i++) {
        /* No probe could reopen a resource whose block is over. */
        if (pc_block_is_shut(&world->groups[i], pass->now) &&
            !pc_block_is_unknown(&world->groups[i]))
            pc_reopen_group(world, &world->groups[i], pass->now);
        if (world->groups[i].paused && pc_fleet_is_open(world))
            review_probe(pass, &world->groups[i]);
    }
}
