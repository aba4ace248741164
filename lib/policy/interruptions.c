/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Spot interruptions. An agent that gets a notice drains its node; the jobs are requeued from
 * here, by one writer, so that a notice on two nodes of a job requeues it once.
 */
#include <stdlib.h>

#include "policy/pass.h"
#include "util/text.h"

/* Half of the two minutes that a notice gives. */
#define SIGNAL_LEAD PC_MINUTE
/* For the job's other nodes to hear of their notices, lest it start again on one of them. */
#define SETTLING (5 * PC_SECOND)

static bool is_interrupted(const struct pc_node *node)
{
    return node && pc_bound(node) && pc_has(node, PC_NODE_DRAIN) &&
           pc_starts_with(node->reason, PC_REASON_SPOT);
}

static bool has_untold_loss(const struct pc_pass *pass, const struct pc_node *node)
{
    const struct pc_instance *instance = node ? pc_bound(node) : NULL;

    return instance && instance->boot == PC_BOOTED && !instance->loss_is_told &&
           pc_is_lost(instance, pass->timeouts, pass->now);
}

static const struct pc_node *find_interrupted_node(const struct pc_pass *pass,
                                                   const struct pc_job_report *report)
{
    for (size_t i = 0; i < report->node_count; i++) {
        const struct pc_node *node =
            pc_find_node(pass->world, pass->world->look->nodes[report->nodes[i]].name);
        if (is_interrupted(node))
            return node;
    }
    return NULL;
}

/* Slurm sends SIGTERM itself as it requeues, and how the job then exits does not matter. A signal
 * before that lets it finish, with all that follows, so only a job that asked gets one.
 */
static void interrupt(struct pc_pass *pass, const struct pc_job_report *report,
                      const struct pc_node *node)
{
    struct pc_job *job = pc_track_job(pass->world, report->id);
    const char *mark = pc_find_mark(report, PC_MARK_SIGNAL);
    long signal = mark ? strtol(mark, NULL, 10) : 0;

    if (job->phase >= PC_JOB_INTERRUPTED && job->restarts == report->restarts)
        return;
    job->phase = PC_JOB_INTERRUPTED;
    job->restarts = report->restarts;
    job->due = pass->now;
    job->dirty = true;
    if (signal > 0 && signal < 65 && report->state == PC_JOB_RUNNING) {
        pc_change_job(pass, PC_SIGNAL_JOB, job->id, NULL)->change.number = (uint32_t)signal;
        job->due += SIGNAL_LEAD;
    }
    pc_add_event(pass->world, pass->now, PC_WARNING, node, node->instance,
                 "job %u " PC_EVENT_INTERRUPTED "%s", job->id,
                 report->can_requeue ? "" : ", and cannot be requeued");
    pc_set_event_job(pass->world, job->id);
}

void pc_handle_interruptions(struct pc_pass *pass)
{
    struct pc_world *world = pass->world;
    bool any_busy = false;

    for (size_t i = 0; i < world->instance_count; i++) {
        const struct pc_instance *instance = world->instances[i];
        if (instance->role != PC_BOUND)
            continue;
        const struct pc_node *node = instance->node;
        if (is_interrupted(node) ||
            pc_equal(instance->state_reason, "Server.SpotInstanceTermination") ||
            (pc_has(node, PC_NODE_DRAIN) && pc_starts_with(node->reason, PC_REASON_REBALANCE)))
            pc_avoid_pool(world, instance, pass->now);
        any_busy |= is_interrupted(node) && pc_has(node, PC_NODE_BUSY);
    }
    if (!any_busy || !pc_knows(pass, PC_LOOK_JOBS))
        return;
    for (size_t i = 0; i < world->look->job_count; i++) {
        const struct pc_job_report *report = &world->look->jobs[i];
        const struct pc_node *node =
            report->state == PC_JOB_RUNNING || report->state == PC_JOB_CONFIGURING
                ? find_interrupted_node(pass, report)
                : NULL;
        if (node)
            interrupt(pass, report, node);
    }
}

static void tell_loss(struct pc_pass *pass, const struct pc_job_report *report)
{
    struct pc_world *world = pass->world;
    char loss[PC_TEXT_SIZE];

    for (size_t i = 0; i < report->node_count; i++) {
        const struct pc_node *node = pc_find_node(world, world->look->nodes[report->nodes[i]].name);
        if (!has_untold_loss(pass, node))
            continue;
        pc_describe_loss(node->instance, loss);
        pc_add_event(world, pass->now, PC_WARNING, node, node->instance,
                     "job %u " PC_EVENT_LOST_NODE "%s", report->id, loss);
        pc_set_event_job(world, report->id);
        return;
    }
}

bool pc_must_tell_loss_first(struct pc_pass *pass, const struct pc_node *node)
{
    return pc_has(node, PC_NODE_BUSY) && has_untold_loss(pass, node) &&
           !pc_knows(pass, PC_LOOK_JOBS);
}

void pc_tell_losses(struct pc_pass *pass)
{
    struct pc_world *world = pass->world;

    if (!(world->look_parts & PC_LOOK_JOBS))
        return;
    for (size_t i = 0; i < world->look->job_count; i++) {
        if (world->look->jobs[i].state == PC_JOB_RUNNING)
            tell_loss(pass, &world->look->jobs[i]);
    }
    for (size_t i = 0; i < world->node_count; i++) {
        if (has_untold_loss(pass, &world->nodes[i]))
            world->nodes[i].instance->loss_is_told = true;
    }
}

static void move_on(struct pc_job *job, enum pc_job_phase phase, pc_ms due)
{
    job->phase = phase;
    job->due = due;
    job->dirty = true;
}

void pc_tend_interrupted_job(struct pc_pass *pass, struct pc_job *job,
                             const struct pc_job_report *report)
{
    bool requeued = report->restarts != job->restarts;
    bool has_ended = report->state == PC_JOB_ENDED;

    if (report->state == PC_JOB_CANCELLED || (requeued && has_ended) ||
        (!report->can_requeue && has_ended)) {
        pc_forget_job(pass->world, job);
        return;
    }
    if (!report->can_requeue) {
        pc_hasten(&pass->world->jobs_due, pass->now + pass->timeouts->cloud_poll);
        return;
    }
    pc_watch_jobs(pass, pass->now + PC_SECOND);
    if (!requeued) {
        /* Asked again until Slurm's count shows it, which is what makes it once. */
        if (has_ended || (pass->now >= job->due && report->state != PC_JOB_COMPLETING))
            pc_change_job(pass, PC_REQUEUE_JOB, report->leader ? report->leader : job->id, NULL);
    } else if (job->phase == PC_JOB_INTERRUPTED) {
        move_on(job, PC_JOB_REQUEUED, pass->now + SETTLING);
    } else if (pass->now >= job->due && report->state != PC_JOB_COMPLETING) {
        pc_clear_delay(pass, report);
        if (job->our_exclusion)
            move_on(job, PC_JOB_WAITS, 0);
        else
            pc_forget_job(pass->world, job);
    }
}
