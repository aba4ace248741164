/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reading jobs. */
#include <stdlib.h>

#include "slurm/compat.h"
#include "slurm/jobs.h"

struct pc_node_report *pc_next_node(struct pc_node_walk *walk)
{
    for (; walk->ranges && walk->ranges[0] >= 0; walk->ranges += 2, walk->at = -1) {
        walk->at = PC_MAX(walk->at, walk->ranges[0] - 1);
        while (++walk->at <= walk->ranges[1] && walk->at < walk->table->count) {
            if (walk->table->reports[walk->at])
                return walk->table->reports[walk->at];
        }
    }
    return NULL;
}

enum pc_job_state pc_job_state_of(uint32_t state)
{
    uint32_t base = state & JOB_STATE_BASE;

    if (base == JOB_CANCELLED)
        return PC_JOB_CANCELLED;
    if (state & JOB_COMPLETING)
        return PC_JOB_COMPLETING;
    if (base == JOB_RUNNING || base == JOB_SUSPENDED)
        return state & JOB_CONFIGURING ? PC_JOB_CONFIGURING : PC_JOB_RUNNING;
    return base == JOB_PENDING ? PC_JOB_PENDING : PC_JOB_ENDED;
}

/* A node that several jobs wait for goes with the largest, which has most to lose. */
static void take_nodes(const slurm_job_info_t *job, const struct pc_node_table *table,
                       const struct pc_look *look, uint32_t *sizes, struct pc_job_report *report)
{
    struct pc_node_walk walk = { table, job->node_inx, -1 };

    for (struct pc_node_report *node; (node = pc_next_node(&walk));) {
        size_t index = (size_t)(node - look->nodes);
        *PC_APPEND(report->nodes, report->node_count) = index;
        node->runs_job |= report->state == PC_JOB_RUNNING;
        if (report->state == PC_JOB_CONFIGURING &&
            (!node->waiting_job || job->num_nodes > sizes[index])) {
            node->waiting_job = report->id;
            sizes[index] = job->num_nodes;
        }
    }
}

static bool has_our_mark(const slurm_job_info_t *job)
{
    return (job->comment && strstr(job->comment, PC_MARK_COMMENT)) ||
           (job->admin_comment && strstr(job->admin_comment, "pcloud-"));
}

int pc_slurm_take_jobs(const struct pc_node_table *table, struct pc_look *look,
                       struct pcloud_error *err)
{
    job_info_msg_t *jobs = NULL;

    if (slurm_load_jobs(0, &jobs, PC_SHOW) != SLURM_SUCCESS)
        return pc_slurm_fail(err, "read Slurm's jobs");
    uint32_t *sizes = pc_xcalloc(look->node_count, sizeof(*sizes));
    for (uint32_t i = 0; i < jobs->record_count; i++) {
        const slurm_job_info_t *job = &jobs->job_array[i];
        struct pc_job_report report = {
            .id = PC_JOB_ID(job),
            .leader = job->het_job_id,
            .state = pc_job_state_of(job->job_state),
            .can_requeue = job->batch_flag && job->requeue,
            .restarts = job->restart_cnt,
            .minutes = job->time_limit,
            .start = job->start_time * PC_SECOND,
            .eligible_at = job->eligible_time * PC_SECOND,
        };
        if (report.state == PC_JOB_CONFIGURING || report.state == PC_JOB_RUNNING)
            take_nodes(job, table, look, sizes, &report);
        if (!report.nodes && !report.restarts && !has_our_mark(job))
            continue;
        report.comment = pc_copy_slurm_text(job->comment);
        report.admin_comment = pc_copy_slurm_text(job->admin_comment);
        report.excluded = pc_copy_slurm_text(job->exc_nodes);
        *PC_APPEND(look->jobs, look->job_count) = report;
    }
    if (look->jobs)
        qsort(look->jobs, look->job_count, sizeof(*look->jobs), pc_compare_job_ids);
    free(sizes);
    pc_free_jobs(jobs);
    return 0;
}
